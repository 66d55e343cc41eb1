package queue

import "github.com/pabal-mq/pabal/internal/message"

// maxLeaving is how many departures may wait before the queue holds its producers back.
const maxLeaving = 16 * pageEntries

// Mover takes entries elsewhere. It settles each in the same batch that enqueues its successors, and calls done
// when that is durable. It is called without the queue's lock, and not again before done.
type Mover func(departures []Departure, done func())

// DepartureKind says where an entry is going.
type DepartureKind uint8

// The kinds of departure.
const (
	DeadLetter DepartureKind = iota // to the queue's dead-letter or expiry target
	Due                             // from the delayed lane to where it can be delivered
	Postponed                       // to the delayed lane, until its NotBefore
)

// Departure is an entry that is to leave its place.
type Departure struct {
	Entry   *Entry
	Message *message.Message
	Kind    DepartureKind
	Reason  message.Reason // of a DeadLetter
	Cause   string
}

// depart hands an entry that is out to the worker, to be moved.
func (q *Queue) depart(d Departure) {
	q.leaveGroup(d.Entry)
	q.forgetValue(d.Entry)
	q.cool(d.Entry)
	q.leaving = append(q.leaving, d)
	if len(q.leaving) >= maxLeaving {
		q.swamped.Store(true)
	}
}

func (q *Queue) canMove() bool { return len(q.leaving) > 0 && !q.worker.moving }

// move gives the mover a page of departures.
func (q *Queue) move() {
	if !q.canMove() {
		return
	}
	var entries []*Entry
	var messages []*message.Message
	var size pageSize
	for _, d := range q.leaving {
		entries, messages = append(entries, d.Entry), append(messages, d.Entry.msg)
		if size.add(d.Entry) {
			break
		}
	}
	ok := q.unlocked(func() error { return q.read(entries, messages) })
	q.endScan()
	if !ok {
		return
	}

	var departures []Departure
	for i, d := range q.leaving[:len(entries)] {
		if d.Message = messages[i]; d.Message == nil {
			q.withhold(d.Entry)
		} else {
			departures = append(departures, d)
		}
	}
	if q.leaving = q.leaving[len(entries):]; len(q.leaving) == 0 {
		q.leaving = nil
	}
	q.swamped.Store(len(q.leaving) >= maxLeaving)
	q.worker.moving = true
	q.unlock()
	q.mover(departures, func() { q.moved(departures) })
	q.lock()
}

func (q *Queue) moved(departures []Departure) {
	q.lock()
	defer q.unlock()
	q.worker.moving = false
	if !q.deleted {
		for _, d := range departures {
			q.forget(d.Entry)
		}
	}
}
