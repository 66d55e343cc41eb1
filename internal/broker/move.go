package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/store"
)

// successor is a message that the broker enqueues in the place of one that it already has.
type successor struct {
	message  *message.Message
	attempts store.Attempts
	targets  []*Queue
	extra    bool // it is a copy, and needs the room of a new message
}

// move is a queue's Mover.
func (q *Queue) move(departures []queue.Departure, done func()) (stalled bool) {
	router := &route.Router[*Queue]{Codecs: q.vhost.broker.shared.Codecs}
	return q.transfer(departures, func(d queue.Departure) []successor {
		switch d.Kind {
		case queue.DeadLetter:
			return []successor{q.deadLetter(d, router)}
		case queue.Due:
			return q.release(d, router)
		}
		m := *d.Message
		m.DeliverAt = d.Entry.NotBefore
		return []successor{{message: &m, attempts: d.Entry.Attempts, targets: []*Queue{q}}}
	}, done)
}

// transfer settles each entry in the batch that enqueues what becomes of it. Where a store has no room for that, the
// rest of the departures wait.
func (q *Queue) transfer(departures []queue.Departure, next func(queue.Departure) []successor, done func()) (stalled bool) {
	broker := q.vhost.broker
	broker.moves.RLock()
	defer broker.moves.RUnlock()
	if broker.stopped() {
		return false
	}
	b := broker.newBatch()
	defer b.submit()
	for i, d := range departures {
		b.coming = len(departures) - i - 1
		successors := next(d)
		departures[i].Fate, departures[i].Within = q.fateOf(d, successors)
		if h := b.replace(q, d.Entry, successors); h.retry != nil {
			b.after = append(b.after, func() {
				broker.shared.Workers.Go(func() {
					if broker.await(h.retry) == nil {
						q.transfer(departures[i:], next, done)
					}
				})
			})
			return true
		}
	}
	b.after = append(b.after, done)
	return false
}

// fateOf says what becomes of a departure that has some successors.
func (q *Queue) fateOf(d queue.Departure, successors []successor) (fate queue.Fate, within bool) {
	switch n := len(successors); {
	case n == 0:
		return queue.FateDeleted, false
	case d.Reason != 0:
		return queue.FateDeadLettered, false
	case len(successors[n-1].targets) == 0:
		return queue.FateUnroutable, false
	default:
		return queue.FateMoved, successors[n-1].targets[0] == q
	}
}

// replace settles a departing entry and enqueues its successors, or does neither.
func (b *batch) replace(q *Queue, e *queue.Entry, successors []successor) hold {
	for _, s := range successors {
		reserve := store.Store.ReserveMove
		if s.extra {
			reserve = store.Store.Reserve
		}
		if h := b.reserve(reserve, s.message, s.targets); h.retry != nil {
			return h
		}
	}
	for _, s := range successors {
		b.forward(s)
	}
	b.writes.Settle(q.ID(), e)
	return hold{}
}

// forward enqueues a successor under a new id. No limit of a queue refuses it or holds it back: there is no sender
// left to tell.
func (b *batch) forward(s successor) {
	s.message.ID = b.broker.ids.take(1)
	if slices.ContainsFunc(s.targets, func(q *Queue) bool { return q.Settings().LastValueKey != "" }) {
		s.message.Extend().Moved = true
	}
	for _, q := range s.targets {
		_ = b.admit(q, s.message, s.attempts, true) // a queue that is being deleted takes its copy with it
	}
	b.record(s.message)
}

// unrouted returns the targets of a message that has nowhere else to go. It takes the lock if it has to.
func (v *vhost) unrouted() []*Queue {
	q, err := v.ownQueue(UnroutedQueue)
	if err != nil {
		return nil // the broker has stopped, and moves nothing
	}
	return []*Queue{q}
}
