package broker

import (
	"sync"
	"time"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// A transaction keeps its messages in memory and commits them like any others, until it or all of them together
// have this much. Then it stages them in the stores.
const (
	maxTxBytes    = 2 << 20
	maxAllTxBytes = 32 << 20
)

var errRolledBack = fault.New(fault.RolledBack, "the transaction was rolled back")

type branchState uint8

const (
	active branchState = iota
	prepared
	ended
)

// branch is a transaction. An XA one belongs to the broker, and any connection may work on it.
type branch struct {
	broker *Broker
	xid    *XID   // nil for a local one
	user   string // who began an XA one

	mu      sync.Mutex
	state   branchState
	busy    chan struct{} // closed when the prepare or the outcome that is being written is durable
	conns   int           // that have enlisted and not left
	failure error         // why it cannot commit
	timer   *time.Timer   // of its timeout, while it is active

	sends    []txSend                 // those in memory
	bytes    int                      // of those
	totals   map[*Queue]*queue.Staged // it holds a reference to each of these queues, and once prepared a promise
	promised bool
	acks     []txAck
	marks    map[txKey]txMark

	id       store.TxID // zero until something is staged
	stagedIn [2]bool    // by Home

	preparedAt message.Time
	samples    []BranchMessage // of what it sends
}

type txSend struct {
	message *message.Message
	targets []*Queue
	entries []txEntry // by the index of the target
}

type txEntry struct {
	store.Entry
	home queue.Home
}

// txAck is a delivery that the transaction settles. Its session is nil after a restart.
type txAck struct {
	settlement
	session *Session
	tag     Tag
}

// txKey is where the commit will set a txMark.
type txKey struct {
	window *window
	key    string
}

type txMark struct {
	sequence uint64
	stored   bool
}

func (b *Broker) newBranch(xid *XID) *branch {
	return &branch{broker: b, xid: xid, totals: map[*Queue]*queue.Staged{}}
}

func (br *branch) over() bool {
	br.mu.Lock()
	defer br.mu.Unlock()
	return br.state == ended
}

func (br *branch) fail(cause error) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.state == active && br.failure == nil {
		br.failure = cause
	}
}

// closedToWork returns why the branch takes no more sends or settlements, or nil.
func (br *branch) closedToWork() error {
	if br.state != active {
		return fault.New(fault.TxState, "the transaction has been prepared or has ended, and takes no more work")
	}
	return nil
}

// add makes a send part of the transaction.
func (br *branch) add(c *Conn, o *op) (hold, error) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if err := br.closedToWork(); err != nil || br.failure != nil {
		return hold{}, err
	}
	m := o.Message
	if h := br.broker.probeRoom(m, o.targets); h.retry != nil {
		return h, nil
	}
	m.ID = br.broker.ids.take(1)
	if len(o.targets) == 0 {
		c.vhost.unroutable(m)
	}
	s := txSend{message: m}
	for _, q := range o.targets {
		if br.repeats(c, q, m) {
			continue
		}
		if br.totals[q] == nil {
			br.totals[q] = &queue.Staged{}
			q.refer()
		}
		e, home := q.Describe(m)
		s.targets, s.entries = append(s.targets, q), append(s.entries, txEntry{br.totals[q].Add(e, home), home})
	}
	if o.Producer != "" {
		br.mark(txKey{&br.broker.producers, markKey(o.Producer)}, txMark{o.Sequence, true})
	}
	if len(s.targets) == 0 {
		return hold{}, nil
	}
	size := sendingBytes(m)
	if len(br.sends) > 0 && br.bytes+size > maxTxBytes {
		br.stageApart(c)
	}
	br.sends, br.bytes = append(br.sends, s), br.bytes+size
	if br.broker.txBytes.Add(int64(size)) > maxAllTxBytes {
		br.stageApart(c)
	}
	return hold{}, nil
}

// probeRoom holds a send back while a store that it needs is full. It keeps no room: what transactions hold in
// memory is bounded, and the stores have that much to spare.
func (b *Broker) probeRoom(m *message.Message, targets []*Queue) hold {
	probe := b.newBatch()
	h := probe.reserve(store.Store.Reserve, m, targets)
	for home, w := range probe.writes {
		if w != nil {
			b.shared.Stores[home].Append(w)
		}
	}
	return h
}

// repeats says whether a message repeats a duplicate key of a queue, or one of this transaction.
func (br *branch) repeats(c *Conn, q *Queue, m *message.Message) bool {
	key := q.duplicateKey(m)
	if key == "" {
		return false
	}
	k := txKey{&q.keys, markKey(key)}
	if _, own := br.marks[k]; own || c.repeats(&q.keys, key, 1) {
		q.Drop(m, queue.FateDuplicate)
		return true
	}
	br.mark(k, txMark{1, q.Keeps(m)})
	return false
}

func (br *branch) mark(k txKey, m txMark) {
	if br.marks == nil {
		br.marks = map[txKey]txMark{}
	}
	m.sequence = max(m.sequence, br.marks[k].sequence)
	br.marks[k] = m
}

// claimKeys takes the transaction's duplicate keys for it alone, until dropMarks. It fails if one has been used
// since the transaction sent it: that send has been answered, and may be staged, so it cannot be left out any more.
func (br *branch) claimKeys() error {
	for k := range br.marks {
		if q := k.window.queue; q != nil && !k.window.claim(k.key, br) {
			return fault.New(fault.InUse, "a duplicate key that it sends to queue '%s' has been used meanwhile: send it again", q.name)
		}
	}
	return nil
}

func (br *branch) dropMarks() {
	for k := range br.marks {
		k.window.release(k.key, br)
	}
	br.marks = nil
}

// promise keeps the queues to which the transaction sends from being deleted. They must be pinned.
func (br *branch) promise() {
	br.promised = true
	for q := range br.totals {
		q.promise(1)
	}
}

// releaseQueues gives up the transaction's references and promises.
func (br *branch) releaseQueues() {
	for q := range br.totals {
		q.unrefer()
		if br.promised {
			q.promise(-1)
		}
	}
	br.totals, br.promised = nil, false
}

// takeSends empties the list of the sends in memory.
func (br *branch) takeSends() []txSend {
	sends := br.sends
	br.broker.txBytes.Add(int64(-br.bytes))
	br.sends, br.bytes = nil, 0
	return sends
}

// stageApart stages the sends in memory in a batch of their own.
func (br *branch) stageApart(c *Conn) {
	c.cut()
	br.stage(c.batch())
	c.cut()
}

// stage moves the sends in memory into a batch, and holds all its records back until the commit.
func (br *branch) stage(b *batch) {
	if br.id == 0 {
		br.id = store.TxID(br.broker.ids.take(1))
	}
	for _, s := range br.takeSends() {
		for i, e := range s.entries {
			b.hold(s.targets[i], e.Entry, e.home)
		}
		b.record(s.message)
	}
	for home, w := range b.writes {
		if w != nil {
			w.Stage, br.stagedIn[home] = br.id, true
		}
	}
}

// settle takes deliveries into the transaction.
func (br *branch) settle(s *Session, r Range, o Outcome) (int, error) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if err := br.closedToWork(); err != nil {
		return 0, err
	}
	s.conn.out.mu.Lock()
	defer s.conn.out.mu.Unlock()
	return s.each(r, func(u *unacked) {
		u.inTx = true
		br.acks = append(br.acks, txAck{settlement: u.feed.settlement(u.entry, o), session: s, tag: u.tag})
	}), nil
}

// leave is called when a connection that has enlisted closes. Work that is not prepared is undone, and the branch
// stays, unable to commit, only while another connection may still try that.
func (br *branch) leave(c *Conn) {
	br.mu.Lock()
	br.conns--
	var b *batch
	if br.state == active {
		b = c.broker.newBatch()
		br.failure = fault.New(fault.RolledBack, "a connection that worked on the transaction has closed")
		if br.undo(b); br.conns == 0 {
			br.state = ended
			br.stopTimer()
			br.broker.forgetBranch(br)
		}
	}
	br.mu.Unlock()
	if b != nil {
		b.submit()
	}
}
