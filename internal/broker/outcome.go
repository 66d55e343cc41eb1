package broker

import (
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// run carries out a commit, a prepare or a rollback in the connection's open batch, once no other is being written.
func (br *branch) run(c *Conn, operation func(*branch, *Conn) (hold, error)) (hold, error) {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.busy != nil {
		return hold{retry: br.busy}, nil
	}
	if br.state == ended {
		delete(c.branches, br)
		return hold{}, errUnknownTx
	}
	h, err := operation(br, c)
	if h.retry != nil {
		return h, nil
	}
	if br.state == ended {
		delete(c.branches, br)
	}
	if br.xid != nil {
		br.stopTimer()
		br.busy = make(chan struct{})
		b := c.batch()
		b.after = append(b.after, br.written)
	}
	return h, err
}

func (br *branch) written() {
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.state == ended {
		br.broker.forgetBranch(br)
	}
	close(br.busy)
	br.busy = nil
}

// vote decides whether the transaction can commit, and rolls it back if not. A queue's limit and its duplicate keys
// count here, where the transaction can still fail as a whole.
func (br *branch) vote(c *Conn) (hold, error) {
	for q, total := range br.totals {
		if br.failure != nil {
			break
		}
		if h := q.gate(0, false); h.retry != nil {
			return h, nil
		}
		if q.Refuses(total) {
			br.failure = q.errFull()
		}
	}
	if br.failure == nil {
		br.failure = br.claimKeys()
	}
	if br.failure == nil {
		return hold{}, nil
	}
	br.state = ended
	br.undo(c.batch())
	return hold{}, failf(RolledBack, "the transaction was rolled back: %v", br.failure)
}

func (br *branch) commit(c *Conn) (hold, error) {
	if br.state == prepared {
		return hold{}, failf(TxState, "the transaction is prepared: commit it in two phases")
	}
	if h, err := br.vote(c); h.retry != nil || err != nil {
		return h, err
	}
	if br.id != 0 {
		br.stageApart(c)
	}
	b := c.batch()
	for _, s := range br.takeSends() {
		for _, q := range s.targets {
			_ = b.admit(q, s.message, store.Attempts{}, true) // a queue that has been deleted needs no copy
		}
		b.record(s.message)
	}
	br.settleAcks(b)
	br.publish(b)
	return hold{}, nil
}

func (br *branch) settleAcks(b *batch) {
	for _, a := range br.acks {
		if a.Outcome == Accepted && a.Entry != nil {
			b.writes.Settle(a.queue.ID(), a.Entry)
		}
	}
}

// publish ends the transaction in a batch: what it has staged takes its place, and its deliveries are settled.
func (br *branch) publish(b *batch) {
	if br.id != 0 {
		outcome := &store.Outcome{Tx: br.id, Commit: true}
		for q, total := range br.totals {
			if e, base, err := q.AdmitStaged(total); err == nil {
				outcome.Bases = append(outcome.Bases, store.Base{Queue: q.ID(), Seq: base})
				b.arrive(q, e)
			}
		}
		br.writeOutcome(b, outcome)
	}
	for k, m := range br.marks {
		k.window.mu.Lock()
		k.window.set(b, k.key, m.sequence, m.stored)
		k.window.mu.Unlock()
	}
	br.dropMarks()
	acks := br.acks
	b.after = append(b.after, func() { concludeAcks(acks, true) })
	br.state, br.acks, br.totals = ended, nil, nil
}

func (br *branch) writeOutcome(b *batch, outcome *store.Outcome) {
	for home, staged := range br.stagedIn {
		if staged {
			b.writes.To(queue.Home(home)).Outcome = outcome
		}
	}
}

func (br *branch) rollback(c *Conn) (hold, error) {
	b := c.batch()
	if br.state == active { // nothing durable holds them, so the client's next command may find them back already
		concludeAcks(br.acks, false)
		br.acks = nil
	}
	br.state = ended
	br.undo(b)
	return hold{}, nil
}

// undo discards the transaction's work in a batch.
func (br *branch) undo(b *batch) {
	br.takeSends()
	br.dropMarks()
	br.writeOutcome(b, &store.Outcome{Tx: br.id})
	acks := br.acks
	for _, a := range acks {
		if a.Entry != nil {
			b.writes.Delivered(a.queue.ID(), a.Entry) // in case the broker stops before the batch is written
		}
	}
	b.after = append(b.after, func() { concludeAcks(acks, false) })
	br.id, br.stagedIn, br.acks, br.totals = 0, [2]bool{}, nil, nil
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
			s.conn.out.mu.Lock()
			settlements := releaseAcks(s, acks[:n], committed)
			s.conn.out.mu.Unlock()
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
		case !committed && a.queue.vhost.broker.stopped():
			a.Outcome = Returned
		case !committed:
			a.Outcome = Failed
		}
		if !open {
			settlements = append(settlements, a.settlement)
			continue
		}
		u := &s.span(Range{a.tag, a.tag})[0]
		if u.inTx = false; committed || s.options.RollbackFails {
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
