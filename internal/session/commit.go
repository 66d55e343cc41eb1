package session

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/fate"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/vhost"
)

// run carries out a commit, a prepare or a rollback in the connection's open batch, once no other is being written.
func (br *branch) run(c *Conn, operation func(*branch, *Conn) (commit.Hold, error)) (commit.Hold, error) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.busy != nil {
		return commit.Hold{Retry: br.busy}, nil
	}
	if br.state == ended {
		delete(c.branches, br)
		return commit.Hold{}, errUnknownTx
	}
	if c.VHost.Halted() { // its queues would take nothing, and the outcome must not be written without them
		return commit.Hold{}, commit.ErrStopped
	}
	h, err := operation(br, c)
	if h.Holds() {
		return h, nil
	}
	if br.state == ended {
		delete(c.branches, br)
	}
	if br.xid != nil {
		br.stopTimer()
		br.busy = make(chan struct{})
		b := c.batch().Batch
		b.Then(br.written)
	}
	return h, err
}

func (br *branch) written() {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.state == ended {
		br.hub.forgetBranch(br)
	}
	close(br.busy)
	br.busy = nil
}

// vote decides whether the transaction can commit. If so it calls proceed, during which none of its queues is deleted,
// and if not it rolls it back. A queue's limit and its duplicate keys count here, where the transaction can still fail
// as a whole.
func (br *branch) vote(c *Conn, proceed func()) (commit.Hold, error) {
	queues := br.pinQueues()
	defer vhost.Unpin(queues)
	for _, q := range queues {
		if br.failure != nil {
			break
		}
		if h := q.Hold(0, false); h.Holds() {
			return h, nil
		}
		if q.Refuses(br.totals[q]) {
			br.failure = q.ErrFull()
		}
	}
	if br.failure == nil {
		br.failure = br.claimKeys()
	}
	if br.failure == nil {
		proceed()
		return commit.Hold{}, nil
	}
	br.state = ended
	br.undo(c.batch().Batch)
	return commit.Hold{}, fault.New(fault.RolledBack, "the transaction was rolled back: %v", br.failure)
}

// pinQueues pins those of the transaction's queues that still exist. The transaction fails if one has been deleted,
// unless its receiver has left for good: a publisher does not fail because a subscriber closes.
func (br *branch) pinQueues() []*vhost.Queue {
	queues := slices.Collect(maps.Keys(br.totals))
	for !vhost.Pin(queues) {
		queues = slices.DeleteFunc(queues, func(q *vhost.Queue) bool {
			deleted := q.Deleted()
			if deleted && q.Missed() && br.failure == nil {
				br.failure = fault.New(fault.NotFound, "queue '%s', to which it sends, has been deleted", q.Name())
			}
			return deleted
		})
	}
	return queues
}

func (br *branch) commit(c *Conn) (commit.Hold, error) {
	if br.state == prepared {
		return commit.Hold{}, fault.New(fault.TxState, "the transaction is prepared: commit it in two phases")
	}
	return br.vote(c, func() {
		if br.id != 0 {
			br.stageApart(c)
		}
		b := c.batch().Batch
		for _, s := range br.takeSends() {
			for _, q := range s.targets {
				if err := b.Admit(q.Queue, s.message, queue.Admission{Force: true}); err != nil {
					q.Drop(s.message, fate.Deleted) // the vote has let only an abandoned queue pass
				}
			}
			b.Record(s.message)
		}
		br.settleAcks(b)
		br.publish(b)
	})
}

func (br *branch) settleAcks(b *commit.Batch) {
	for _, a := range br.acks {
		if a.Outcome == Accepted && a.Entry != nil {
			b.Writes.Settle(a.queue.ID(), a.Entry)
		}
	}
}

// publish ends the transaction in a batch: what it has staged takes its place, and its deliveries are settled.
func (br *branch) publish(b *commit.Batch) {
	if br.id != 0 {
		outcome := &store.Outcome{Tx: br.id, Commit: true}
		for q, total := range br.totals {
			e, base, err := q.AdmitStaged(total)
			if err != nil {
				q.DropStaged(total) // neither the vote nor the promise lets any but an abandoned queue go
				continue
			}
			outcome.Bases = append(outcome.Bases, store.Base{Queue: q.ID(), Seq: base})
			b.Reveal(q.Queue, e)
		}
		br.writeOutcome(b, outcome)
	}
	for k, s := range br.keys {
		k.cache.Remember(b, k.key, s.sequence, s.stored)
	}
	br.dropKeys()
	acks := br.acks
	b.Then(func() { concludeAcks(acks, true) })
	br.releaseQueues()
	br.state, br.acks = ended, nil
}

func (br *branch) writeOutcome(b *commit.Batch, outcome *store.Outcome) {
	for home, staged := range br.stagedIn {
		if staged {
			b.Writes.To(queue.Home(home)).Outcome = outcome
		}
	}
}

func (br *branch) rollback(c *Conn) (commit.Hold, error) {
	b := c.batch().Batch
	if br.state == active { // nothing durable holds them, so the client's next command may find them back already
		concludeAcks(br.acks, false)
		br.acks = nil
	}
	br.state = ended
	br.undo(b)
	return commit.Hold{}, nil
}

// undo discards the transaction's work in a batch.
func (br *branch) undo(b *commit.Batch) {
	br.takeSends()
	br.dropKeys()
	br.writeOutcome(b, &store.Outcome{Tx: br.id})
	acks := br.acks
	for _, a := range acks {
		if a.Entry != nil {
			b.Writes.Delivered(a.queue.ID(), a.Entry) // in case the broker stops before the batch is written
		}
	}
	b.Then(func() { concludeAcks(acks, false) })
	br.releaseQueues()
	br.id, br.stagedIn, br.acks = 0, [2]bool{}, nil
}

// concludeAcks ends a transaction's hold on deliveries, one run of the same session at a time.
func concludeAcks(acks []txAck, committed bool) {
	for len(acks) > 0 {
		s, n := acks[0].session, 1
		for n < len(acks) && acks[n].session == s {
			n++
		}
		if s == nil {
			settleAll(releaseAcks(nil, acks[:n], committed))
		} else {
			s.conn.mu.Lock()
			settlements := releaseAcks(s, acks[:n], committed)
			s.conn.mu.Unlock()
			s.conn.conclude(settlements)
		}
		acks = acks[n:]
	}
}

// releaseAcks returns the settlements that follow from a transaction's outcome. After a rollback there are none
// for a session that is still open and has its deliveries back.
func releaseAcks(s *Session, acks []txAck, committed bool) (settlements []settlement) {
	open := s != nil && !s.closed
	for _, a := range acks {
		switch {
		case committed && a.Outcome == Accepted:
			a.Outcome = queue.Committed
		case !committed && a.queue.VHost.Stopping():
			a.Outcome = Returned
		case !committed:
			a.Outcome = Failed
		}
		if !open {
			settlements = append(settlements, a.settlement)
			continue
		}
		u := &s.span(Range{a.tag, a.tag})[0]
		u.inTx = false
		if committed || s.options.RollbackFails {
			settlements = append(settlements, s.remove(u, a.Outcome, ""))
		} else if u.deadline != 0 {
			s.watchDeadline(u.deadline, message.Now())
		}
	}
	if open {
		s.tidy()
	}
	return settlements
}
