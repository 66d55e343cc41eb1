package queue

import "github.com/pabal-mq/pabal/internal/message"

// maxLeaving is how many departures may wait before the queue holds its producers back, and its paging.
const maxLeaving = 16 * pageEntries

// Mover takes entries elsewhere. It settles each in the same batch that enqueues its successors, and calls done
// when that is durable. It is called without the queue's lock, and not again before done. It says whether some of
// the departures have to wait for room in a store.
type Mover func(departures []Departure, done func()) (stalled bool)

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

	// Whoever moves it says what became of it, before calling Gone.
	Fate   Fate
	Within bool // as in Ending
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
	stalled := q.mover(departures, func() {
		q.mu.Lock()
		q.worker.moving = false
		q.mu.Unlock()
		q.Gone(departures)
	})
	q.lock()
	q.worker.stalled = stalled
}

// pagingWaits keeps a backlog that is being dead-lettered from piling up in memory. It gives way when the moves lack
// room, which only the consumers can make.
func (q *Queue) pagingWaits() bool { return q.swamped.Load() && !q.worker.stalled }

// Gone says that departures have been settled in their homes.
func (q *Queue) Gone(departures []Departure) {
	q.lock()
	defer q.unlock()
	for _, d := range departures {
		how := d.Entry.ending(d.Fate, d.Reason)
		how.Message, how.Within = d.Message, d.Within
		if q.deleted {
			q.end(how)
		} else {
			q.forget(d.Entry, how)
		}
	}
}
