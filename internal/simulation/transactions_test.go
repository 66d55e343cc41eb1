package simulation

import (
	"fmt"
	"slices"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
)

var transactionActions = []action{
	{"transactions", 8, alone, func(n *node) { n.someClient().localTransaction().work() }},
	{"transactions", 5, traffic, (*node).finishLocal},
	{"xa", 8, alone, (*node).workInBranch},
	{"xa", 4, traffic, (*node).prepareBranch},
	{"xa", 3, traffic, func(n *node) { n.finishBranch(pick(n.world, n.branches...)) }},
}

type txState uint8

const (
	active txState = iota
	preparing
	prepared
	committing
	rollingBack
	committed
	rolledBack
)

// transaction is a local transaction or an XA branch.
type transaction struct {
	*session.Tx
	node   *node
	client *client // on whose connection it is, or is being finished
	stream int
	xid    *session.XID
	state  txState
	doubt  *doubt // if its commit was never answered

	wasPrepared bool
	recovered   bool    // it has outlived a restart
	consumes    []*hold // since then, out of sight
}

func (t *transaction) String() string {
	if t == nil {
		return "no transaction"
	}
	return fmt.Sprint("tx", t.stream)
}

func (c *client) localTransaction() *transaction {
	if c.local == nil || c.local.state >= committed {
		c.local = &transaction{Tx: c.Begin(), node: c.node, client: c, stream: c.node.newStream()}
	}
	return c.local
}

// work sends a letter in the transaction, or acknowledges one.
func (t *transaction) work() {
	n := t.node
	if t.state != active {
		return
	}
	h := pick(n.world, n.holdsOf(func(h *hold) bool { return h.consumer.client == t.client && h.tx == nil })...)
	if h != nil && n.oneIn(2) {
		n.say("%v acknowledges %v from %v in %v", t.client, h.letter, h.place, t)
		_, err := t.Settle(h.consumer.session, h.only(), session.Accepted)
		n.must(err)
		h.tx = t
	}
	for range n.IntN(3) {
		t.client.send(t)
	}
	if !n.sometimes("unflushed sends", 3) {
		t.client.Flush()
	}
}

func (n *node) finishLocal() {
	if t := n.someClient().local; t != nil && t.state == active {
		t.finish(t.Commit)
	}
}

// finish commits with the given call or, now and then, rolls back.
func (t *transaction) finish(commit func(done func(error))) {
	n, life := t.node, t.node.life
	call, verb, result := commit, "commits", committed
	if t.state = committing; n.oneIn(4) {
		call, verb, result, t.state = t.Rollback, "rolls back", rolledBack, rollingBack
	}
	n.say("%v %s %v", t.client, verb, t)
	call(func(err error) { n.report(life, func() { t.answered(result, err) }) })
	t.client.Flush()
}

func (t *transaction) answered(result txState, err error) {
	n := t.node
	if err != nil {
		if n.say("%v fails: %v", t, err); fault.CodeOf(err) != fault.RolledBack || t.wasPrepared {
			n.fail(nil, "%v fails with the code %d: %v", t, fault.CodeOf(err), err)
		}
		result = rolledBack
	}
	t.become(result)
}

func (t *transaction) become(state txState) {
	n := t.node
	if t.state = state; state == prepared {
		t.wasPrepared = true
		return
	}
	n.branches = slices.DeleteFunc(n.branches, func(other *transaction) bool { return other == t })
	for _, h := range append(n.holdsOf(func(h *hold) bool { return h.tx == t }), t.consumes...) {
		switch h.tx = nil; {
		case t.doubt != nil:
			h.release(session.Failed)
			h.release(session.Accepted).doubtful = true
			h.letter.choices = append(h.letter.choices, choice{doubt: t.doubt, results: h.resultsInDoubt()})
		case state == committed:
			if trash := n.trash[h.consumer.trash]; trash != nil && t.recovered {
				trash.mayLose = true
			}
			p := h.release(session.Accepted)
			p.durable, p.doubtful = true, t.recovered && !h.letter.stays[h.place].kept
		case h.consumer.closed:
			h.release(session.Failed)
			if t.recovered {
				h.letter.permits[len(h.letter.permits)-1].family = nil // the broker no longer knows who had it
			}
		}
	}
}

// resultsInDoubt are those of an acknowledgement whose commit was not answered. In a crash the broker may have stored
// the commit and not lived to report the ending.
func (h *hold) resultsInDoubt() []result {
	results := []result{{void: true}, {}}
	if h.place.node.crashing {
		results = append(results, result{removes: []place{h.place}})
	}
	return results
}

// enterWithTransaction is enter for a send in a transaction.
func (s *send) enterWithTransaction() bool {
	if s.tx.state != committed {
		return s.tx.state == rolledBack
	}
	var alternatives [][]place
	for _, route := range s.routes {
		if s.answered && s.receipt.Routed && len(route) == 0 {
			continue
		}
		alternatives = append(alternatives, s.results(route)...)
	}
	s.letter.expect(alternatives, s.tx.doubt)
	return true
}

// waitsInTransactionFor says whether the send is surely for a queue, and part of a transaction that can still commit.
func (s *send) waitsInTransactionFor(name string) bool {
	return s.joined && s.tx.state == prepared && len(s.routes) == 1 && slices.Contains(s.stored(s.routes[0]), s.node.at(name)) &&
		!s.hasLost(name) && (!s.tx.recovered || s.letter.stays[s.node.at(name)].kept)
}

func (n *node) workInBranch() {
	t := pick(n.world, n.branches...)
	if t == nil || t.state != active || n.oneIn(4) {
		t = &transaction{node: n, client: n.someClient(), stream: n.newStream()}
		t.xid = &session.XID{Global: t.String()}
		var err error
		t.Tx, err = t.client.Join(*t.xid)
		n.must(err)
		n.branches = append(n.branches, t)
	}
	t.work()
}

func (n *node) prepareBranch() {
	t, life := pick(n.world, n.branches...), n.life
	if t == nil || t.state != active {
		return
	}
	n.say("%v prepares %v", t.client, t)
	t.state = preparing
	t.Prepare(func(readOnly bool, err error) {
		result := prepared
		if readOnly {
			result = committed
		}
		n.report(life, func() { t.answered(result, err) })
	})
	t.client.Flush()
}

// finishBranch commits a branch in one phase, or finishes a prepared one from any connection.
func (n *node) finishBranch(t *transaction) {
	switch {
	case t == nil:
	case t.state == active && n.oneIn(3):
		t.finish(t.Commit)
	case t.state == prepared:
		var err error
		t.client = n.someClient()
		t.Tx, err = t.client.Branch(*t.xid)
		n.must(err)
		t.finish(t.CommitPrepared)
	}
}

// abandonTransactions settles what a closed connection has left open. Whether a branch is prepared can be asked once the
// broker is at rest again.
func (c *client) abandonTransactions() {
	for _, t := range append(slices.Clone(c.node.branches), c.local) {
		if t != nil && t.client == c && t.state < committed && t.state != prepared {
			c.node.abandoned = append(c.node.abandoned, t)
		}
	}
}

// observeBranches checks that every prepared branch is still there, and finds out what became of abandoned ones.
func (n *node) observeBranches() {
	xids := n.broker.Prepared()
	for _, t := range n.abandoned {
		switch {
		case t.xid != nil && slices.Contains(xids, *t.xid) && (t.wasPrepared || t.state == preparing):
			t.become(prepared)
		case t.state == committing:
			t.doubt = newDoubt(t.String())
			t.doubt.void = !t.wasPrepared
			t.become(committed)
		default:
			t.become(rolledBack)
		}
	}
	n.abandoned = nil
	for _, t := range n.branches {
		if t.state == prepared && !slices.Contains(xids, *t.xid) {
			n.fail(nil, "the prepared %v is gone", t)
		}
		if n.restarted && !t.recovered {
			t.recovered, t.consumes = true, n.holdsOf(func(h *hold) bool { return h.tx == t })
			n.holds = slices.DeleteFunc(n.holds, func(h *hold) bool { return h.tx == t })
		}
	}
}
