package session

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/vhost"
)

const (
	// maxXIDPartBytes bounds each part of an XID. XA itself allows 64.
	maxXIDPartBytes = 256
	// maxBranches bounds the XA branches that are open or prepared at one time.
	maxBranches = 100_000
)

// XID identifies a branch of a distributed transaction. Its parts are arbitrary bytes.
type XID struct {
	Format         int32
	Global, Branch string
}

var errUnknownTx = fault.New(fault.UnknownTx, "the transaction is unknown: it was never begun, or has ended")

// Join begins an XA branch, or joins or resumes one. Nothing limits how long it may last.
func (c *Conn) Join(xid XID) (*Tx, error) { return c.join(xid, true) }

// Start begins an XA branch that must be new. If it is not prepared within a timeout other than zero, its work is undone
// and it can no longer commit.
func (c *Conn) Start(xid XID, timeout time.Duration) (*Tx, error) {
	tx, err := c.join(xid, false)
	if err == nil && timeout > 0 {
		br := tx.branch
		br.mu.Lock()
		defer br.mu.Unlock()
		br.timer = time.AfterFunc(timeout, func() { br.timeOut(timeout) })
	}
	return tx, err
}

func (br *branch) timeOut(after time.Duration) {
	br.mu.Lock()
	if br.state != active {
		br.mu.Unlock()
		return
	}
	b := br.hub.hosts.Commit.NewStage().NewBatch()
	br.failure = fault.New(fault.TimedOut, "it was not finished within its timeout of %v", after)
	br.undo(b)
	br.mu.Unlock()
	b.Submit()
}

func (br *branch) stopTimer() {
	if br.timer != nil && br.state != active {
		br.timer.Stop()
	}
}

func (c *Conn) join(xid XID, mayExist bool) (*Tx, error) {
	if max(len(xid.Global), len(xid.Branch)) > maxXIDPartBytes {
		return nil, fault.New(fault.Invalid, "each part of an XID has at most %d bytes", maxXIDPartBytes)
	}
	h := c.hub
	h.mu.Lock()
	br := h.branches[xid]
	if br != nil && !mayExist {
		h.mu.Unlock()
		return nil, fault.New(fault.InUse, "a transaction with this XID has been started already")
	}
	if br == nil && len(h.branches) < maxBranches {
		br = h.newBranch(&xid)
		br.user = c.options.User
		h.branches[xid] = br
	}
	h.mu.Unlock()
	if br == nil {
		return nil, fault.New(fault.Full, "the broker has %d unfinished XA transactions: finish some first", maxBranches)
	}
	return c.enlistIn(br)
}

func (c *Conn) enlistIn(br *branch) (*Tx, error) {
	if err := c.mayFinish(br); err != nil {
		return nil, err
	}
	return c.enlist(br, &Tx{producer: Producer{conn: c}, xa: true, branch: br}), nil
}

// Branch returns an XA branch that exists, whichever connection began it.
func (c *Conn) Branch(xid XID) (*Tx, error) {
	h := c.hub
	h.mu.Lock()
	br := h.branches[xid]
	h.mu.Unlock()
	if br == nil {
		return nil, errUnknownTx
	}
	return c.enlistIn(br)
}

func (h *Hub) forgetBranch(br *branch) {
	if br.xid != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.branches[*br.xid] == br {
			delete(h.branches, *br.xid)
		}
	}
}

// Prepared returns the ids of the branches that await their outcome, in order.
func (h *Hub) Prepared() (xids []XID) {
	for _, br := range h.preparedBranches() {
		xids = append(xids, *br.xid)
	}
	return xids
}

// Prepared returns those of the broker's that the user may finish.
func (c *Conn) Prepared() (xids []XID) {
	for _, br := range c.hub.preparedBranches() {
		if c.mayFinish(br) == nil {
			xids = append(xids, *br.xid)
		}
	}
	return xids
}

func (h *Hub) preparedBranches() []*branch {
	h.mu.Lock()
	branches := slices.Collect(maps.Values(h.branches))
	h.mu.Unlock()
	branches = slices.DeleteFunc(branches, func(br *branch) bool {
		br.mu.Lock()
		defer br.mu.Unlock()
		return br.state != prepared
	})
	slices.SortFunc(branches, func(a, b *branch) int { return cmp.Compare(a.xid.Global+a.xid.Branch, b.xid.Global+b.xid.Branch) })
	return branches
}

// Prepare makes an XA branch outlive its connections and the broker. One that has no work is read-only, and ends.
// Preparing it again succeeds.
func (t *Tx) Prepare(done func(readOnly bool, err error)) {
	var readOnly bool
	t.finish(t.current(false), func(br *branch, c *Conn) (commit.Hold, error) {
		h, err := br.prepare(c)
		readOnly = err == nil && br.state == ended
		return h, err
	}, func(err error) { done(readOnly, err) })
}

// CommitPrepared is the second phase of a commit.
func (t *Tx) CommitPrepared(done func(error)) {
	t.finish(t.current(false), func(br *branch, c *Conn) (commit.Hold, error) {
		if br.state != prepared {
			return commit.Hold{}, fault.New(fault.TxState, "the transaction is not prepared: prepare it, or commit it in one phase")
		}
		br.publish(c.batch().Batch)
		return commit.Hold{}, nil
	}, done)
}

// preparedInfo is what a store keeps with a prepared transaction.
type preparedInfo struct {
	Format int32                    `json:"format"`
	Global []byte                   `json:"global"`
	Branch []byte                   `json:"branch"`
	Counts map[store.QueueID]uint64 `json:"counts,omitempty"` // of the entries that it has numbered, transient too
	Keys   []preparedKey            `json:"marks,omitempty"`

	User    string          `json:"user,omitempty"`
	At      message.Time    `json:"at"`
	Samples []BranchMessage `json:"samples,omitempty"`
}

type preparedKey struct {
	Queue    store.QueueID `json:"queue,omitempty"`
	Key      []byte        `json:"key"`
	Sequence uint64        `json:"sequence"`
}

func (br *branch) prepare(c *Conn) (commit.Hold, error) {
	switch {
	case br.xid == nil:
		return commit.Hold{}, fault.New(fault.TxState, "only an XA transaction can be prepared")
	case br.state == prepared:
		return commit.Hold{}, nil
	}
	if h, err := br.vote(c, br.promise); h.Holds() || err != nil {
		return h, err
	}
	if len(br.totals) == 0 && len(br.acks) == 0 {
		br.state = ended
		return commit.Hold{}, nil
	}
	br.preparedAt = message.Now()
	for _, s := range br.sends[:min(len(br.sends), maxBranchSamples)] {
		br.samples = append(br.samples, sample(s.targets[0], s.message, true))
	}
	b := c.batch().Batch
	durable := b.Writes.To(queue.Durable)
	br.settleAcks(b)
	br.stage(b)
	durable.Prepare = &store.Prepare{Tx: br.id, Info: commit.Encode(br.info())}
	br.state = prepared
	return commit.Hold{}, nil
}

func (br *branch) info() preparedInfo {
	info := preparedInfo{
		Format: br.xid.Format, Global: []byte(br.xid.Global), Branch: []byte(br.xid.Branch),
		Counts: map[store.QueueID]uint64{}, User: br.user, At: br.preparedAt, Samples: br.samples,
	}
	for q, total := range br.totals {
		info.Counts[q.ID()] = total.Count
	}
	for k, s := range br.keys {
		if s.stored {
			info.Keys = append(info.Keys, preparedKey{Queue: k.cache.Scope(), Key: []byte(k.key), Sequence: s.sequence})
		}
	}
	slices.SortFunc(info.Keys, func(a, b preparedKey) int { return bytes.Compare(a.Key, b.Key) })
	return info
}

// Recover brings back what producers have sent, and the prepared branches.
func (h *Hub) Recover(rec *vhost.Recovery) error {
	h.producers.Recover(rec.Stored)
	for _, p := range rec.Prepared {
		info, err := commit.Decode[preparedInfo](p.Info)
		if err != nil {
			return fmt.Errorf("cannot read a prepared transaction: %w", err)
		}
		h.recoverBranch(p, info, rec)
	}
	return nil
}

func (h *Hub) recoverBranch(p store.Prepared, info preparedInfo, rec *vhost.Recovery) {
	br := h.newBranch(&XID{Format: info.Format, Global: string(info.Global), Branch: string(info.Branch)})
	br.state, br.id, br.stagedIn[queue.Durable] = prepared, p.Tx, true
	br.user, br.preparedAt, br.samples = info.User, info.At, info.Samples
	for _, l := range p.Enqueued {
		if q := rec.Queues[l.Queue]; q != nil {
			if br.totals[q] == nil {
				br.totals[q] = &queue.Staged{Count: info.Counts[l.Queue], Earliest: 1}
				q.Refer()
			}
			br.totals[q].Lanes = append(br.totals[q].Lanes, l)
		}
	}
	br.promise()
	for _, settled := range p.Settled {
		if held, ok := rec.Held[settled.Seq]; ok {
			br.acks = append(br.acks, txAck{settlement: settlement{Settlement: queue.Settlement{Entry: held.Entry}, queue: held.Queue}})
		}
	}
	for _, k := range info.Keys {
		switch q, key := rec.Queues[k.Queue], commit.Key(k.Key); {
		case k.Queue == 0:
			br.addKey(txKey{&h.producers, key}, txSighting{k.Sequence, true})
		case q != nil:
			br.addKey(txKey{&q.Keys, key}, txSighting{k.Sequence, true})
			q.Keys.Claim(key, br) // it fails only for a key that has been seen, which keeps others out as well
		}
	}
	h.branches[*br.xid] = br
}

// mayFinish lets a user at its own XA branches, and one that manages every queue at all of them.
func (c *Conn) mayFinish(br *branch) error {
	if br.user != c.options.User && !c.Rights().Everywhere(auth.Manage, auth.Queue) {
		return fault.New(fault.Forbidden, "the transaction is another user's: '%s' needs permission to manage every queue", c.options.User)
	}
	return nil
}
