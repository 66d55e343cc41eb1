package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/fault"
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
	fresh    bool // its targets have yet to judge it by their duplicate keys
	bounded  bool // an administrator moves it, who is told if a target has no room; others have no sender left to tell
}

// itinerary returns the successors of a departure, and sets its Fate unless that is FateMoved. After an error the
// departure stays where it is. It is asked again if one of the targets turns out to be deleted, so it must then route
// anew or fail.
type itinerary func(*queue.Departure) ([]successor, error)

// move is a queue's Mover.
func (q *Queue) move(departures []queue.Departure, done func()) (stalled bool) {
	router := &route.Router[*Queue]{Codecs: q.vhost.broker.shared.Codecs}
	return q.transfer(departures, func(d *queue.Departure) ([]successor, error) {
		switch d.Kind {
		case queue.DeadLetter:
			return q.deadLetter(d, router)
		case queue.Due:
			return q.release(d, router)
		}
		m := *d.Message
		m.DeliverAt = d.Entry.NotBefore
		return q.into(successor{message: &m, attempts: d.Entry.Attempts})
	}, func(_ int, err error) {
		if fault.CodeOf(err) == fault.Stopped {
			q.Stop() // its virtual host has been deleted
		}
		done()
	})
}

// into addresses successors to a queue, which must still exist.
func (q *Queue) into(successors ...successor) ([]successor, error) {
	if q.isDeleted() {
		return nil, q.vhost.errNoQueue(q.name)
	}
	for i := range successors {
		successors[i].targets = []*Queue{q}
	}
	return successors, nil
}

// transfer settles each entry in the batch that enqueues its successors. Where a store has no room for that, the rest
// of the departures wait; at the first error, they go back. When all is durable it calls done with how many have gone.
func (q *Queue) transfer(departures []queue.Departure, next itinerary, done func(gone int, err error)) (stalled bool) {
	broker := q.vhost.broker
	broker.moves.RLock()
	defer broker.moves.RUnlock()
	if broker.stopped() {
		return false
	}
	b, gone := broker.newBatch(), 0
	var h hold
	var err error
	for ; gone < len(departures); gone++ {
		b.coming = len(departures) - gone - 1
		if h, err = b.replace(q, &departures[gone], next); h.retry != nil || err != nil {
			break
		}
	}
	rest := departures[gone:]
	if err != nil {
		q.PutBack(rest)
	}
	b.after = append(b.after, func() {
		q.Gone(departures[:gone])
		if h.retry == nil {
			done(gone, err)
			return
		}
		broker.shared.Workers.Go(func() {
			if broker.await(h.retry) == nil {
				q.transfer(rest, next, func(more int, err error) { done(gone+more, err) })
			}
		})
	})
	b.submit()
	return h.retry != nil
}

// pinSuccessors returns the successors of a departure, with all their targets pinned.
func pinSuccessors(d *queue.Departure, next itinerary) ([]successor, error) {
	for {
		d.Fate = queue.FateMoved
		successors, err := next(d)
		if err != nil || pin(targetsOf(successors)) {
			return successors, err
		}
	}
}

func unpinSuccessors(successors []successor) { unpin(targetsOf(successors)) }

func targetsOf(successors []successor) (queues []*Queue) {
	if len(successors) == 1 {
		return successors[0].targets
	}
	for _, s := range successors {
		queues = append(queues, s.targets...)
	}
	return queues
}

// replace settles a departing entry and enqueues its successors, or does neither.
func (b *batch) replace(q *Queue, d *queue.Departure, next itinerary) (hold, error) {
	successors, err := pinSuccessors(d, next)
	if err != nil {
		return hold{}, err
	}
	defer unpinSuccessors(successors)
	if slices.ContainsFunc(successors, func(s successor) bool { return s.bounded }) {
		b.broker.fitting.Lock()
		defer b.broker.fitting.Unlock()
	}
	for _, s := range successors {
		if h, err := b.makeRoom(s, d.Entry); h.retry != nil || err != nil {
			return h, err
		}
	}
	for _, s := range successors {
		if err := b.forward(s); err != nil {
			return hold{}, err
		}
		d.Within = d.Fate == queue.FateMoved && slices.Equal(s.targets, []*Queue{q})
	}
	b.writes.Settle(q.ID(), d.Entry)
	return hold{}, nil
}

// makeRoom finds room for the successor of an entry, in its targets and in the stores. What was stored stays so, even if
// only its queue's always_persistent had asked for that.
func (b *batch) makeRoom(s successor, e *queue.Entry) (hold, error) {
	for _, to := range s.targets {
		if s.bounded && !to.Fits(s.message) {
			return hold{}, fault.New(fault.Full, "queue '%s' is at its limit", to.name)
		}
		if e.Home == queue.Durable && !to.Keeps(s.message) {
			s.message.Persistent = true
		}
	}
	if s.extra {
		return b.reserve(store.Store.Reserve, s.message, s.targets), nil
	}
	return b.reserve(store.Store.ReserveMove, s.message, s.targets), nil
}

// forward enqueues a successor under a new id. Its targets are pinned, and no limit refuses it.
func (b *batch) forward(s successor) (err error) {
	m := s.message
	m.ID = b.broker.ids.take(1)
	if slices.ContainsFunc(s.targets, func(q *Queue) bool { return q.Settings().LastValueKey != "" }) {
		m.Extend().Moved = true
	}
	for i := 0; i < len(s.targets) && err == nil; i++ {
		if s.fresh {
			_, err = b.admitOnce(s.targets[i], m, admission{force: true, fresh: true})
		} else {
			err = b.admit(s.targets[i], m, s.attempts, true)
		}
	}
	b.record(m)
	if err != nil {
		return errStopped
	}
	return nil
}
