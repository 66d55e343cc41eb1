package queue

import (
	"math/rand/v2"

	"github.com/pabal-mq/pabal/internal/message"
)

// Outcome is what became of an entry that was out.
type Outcome uint8

// The outcomes.
const (
	Accepted  Outcome = iota // consumed
	Unseen                   // back in its place, as if it had not been delivered
	Returned                 // back in its place, marked as redelivered
	Failed                   // the same after the redelivery delay, and counted towards the delivery limit
	Rejected                 // dead-lettered, or deleted if the queue has no target for that
	Expired                  // the consumer found its time was up
	Committed                // consumed, and a transaction has already removed it from its home
)

// Settlement is an entry that was out, and its outcome.
type Settlement struct {
	Entry    *Entry
	Consumer *Consumer // nil for an entry from Recover
	Outcome  Outcome
	Cause    string // for a rejection, the consumer's own words
}

// Settle ends deliveries. All the entries are back in their places before any is delivered again.
func (q *Queue) Settle(settlements []Settlement) {
	q.lock()
	defer q.unlock()
	for _, s := range settlements {
		if c := s.Consumer; c != nil {
			if c.pending--; c.capped {
				q.review(c)
			}
		}
		q.settle(s)
	}
	q.sentAt = q.now
}

func (q *Queue) settle(s Settlement) {
	e := s.Entry
	if s.Outcome&Elsewhere != 0 {
		s.Outcome &^= Elsewhere
		e.decline(s.Consumer)
	}
	switch {
	case q.deleted:
		q.end(e.ending(FateDeleted, 0))
	case s.Outcome == Accepted:
		q.counters.Acknowledged++
		q.remove(e, q.consumed(s.Consumer), 0)
	case s.Outcome == Committed:
		q.counters.Acknowledged++
		q.forget(e, e.ending(q.consumed(s.Consumer), 0))
	case s.Outcome == Unseen:
		q.putBack(e)
	case s.Outcome == Expired:
		q.discard(e, message.Expired, "")
	default:
		if s.Outcome == Failed {
			e.Failures++
			q.noteFailure(e)
			if delay := q.Settings().Backoff(e.Failures, rand.Float64()); delay > 0 {
				e.NotBefore = q.now.Add(delay)
			}
		}
		q.writes.Delivered(q.id, e)
		if s.Outcome == Rejected {
			q.discard(e, message.Rejected, s.Cause)
		} else {
			q.putBack(e)
		}
	}
}

// consumed returns the fate of what a consumer has accepted.
func (q *Queue) consumed(by *Consumer) Fate {
	if q.transit || by != nil && by.Remote {
		return FateForwarded
	}
	return FateAcknowledged
}

// putBack returns an entry that is out to its place, unless it may no longer be delivered.
func (q *Queue) putBack(e *Entry) {
	if reason := q.spent(e); reason != 0 {
		q.discard(e, reason, "")
		return
	}
	if e.ties != nil && e.ties.replaced {
		q.remove(e, FateReplaced, 0)
		return
	}
	q.out--
	q.requeue(e)
	if e.state == ready {
		q.rewind(e.Seq, false)
	}
}

// discard dead-letters or deletes an entry that is out, as the settings say.
func (q *Queue) discard(e *Entry, reason message.Reason, cause string) {
	s := q.Settings()
	move := s.DeadLetterQueue != "" || s.DeadLetterExchange != nil
	fate := FateRejected
	switch reason {
	case message.Expired:
		q.counters.Expired++
		fate, move = FateExpired, s.KeepsExpired(e.Home == Durable)
	case message.OverLimit:
		q.counters.Overflowed++
		fate, move = FateOverflowed, move && !q.lossy
	case message.Rejected:
		q.counters.Rejected++
	case message.DeliveryLimit:
		q.counters.Exhausted++
	}
	if !move {
		q.remove(e, fate, reason)
		return
	}
	q.counters.DeadLettered++
	q.depart(Departure{Entry: e, Kind: DeadLetter, Reason: reason, Cause: cause})
}

func (q *Queue) release(e *Entry) {
	e.state = gone
	q.out--
	q.dropBody(e)
	q.leaveGroup(e)
	q.forgetValue(e)
}

// unmark takes an entry out of its lane's far set, though not before a scan that may have seen it is over.
func (q *Queue) unmark(e *Entry) {
	switch l := q.lane(e.Lane); {
	case len(l.far) == 0:
	case q.worker.scanning || q.worker.walks > 0:
		q.worker.unmarks = append(q.worker.unmarks, e)
	default:
		if delete(l.far, e.Seq); len(l.far) == 0 {
			l.far = nil
		}
	}
}

// write appends the records that were made under the lock. Nothing waits for them to be synced, but a far entry
// keeps its mark until its store no longer returns it.
func (q *Queue) write() {
	for home, b := range q.writes {
		if b == nil {
			continue
		}
		if buried := q.buried; len(buried) > 0 {
			b.Done = func() { q.unbury(buried, Home(home)) }
		}
		q.shared.Stores[home].Append(b)
	}
	q.writes, q.buried = Writes{}, nil
}

func (q *Queue) unbury(entries []*Entry, home Home) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		if e.Home == home {
			q.unmark(e)
		}
	}
}
