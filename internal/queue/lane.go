package queue

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/store"
)

// lane is the entries of one priority, or the delayed ones.
type lane struct {
	id    store.Lane
	index int // into Consumer.marks

	ready   list      // may reach beyond the horizon
	horizon store.Seq // no entry of the backlog is at or below it
	top     store.Seq // the last that was revealed
	backlog total

	// far holds the sequences beyond the horizon that a scan may return although they are not backlog: they are
	// resident, or were so and their removal may not have reached the store yet.
	far map[store.Seq]struct{}
}

// lane returns a lane, and creates it on first use.
func (q *Queue) lane(id store.Lane) *lane {
	if id == store.Delayed {
		return &q.delayed
	}
	i := 0
	for i < len(q.lanes) && q.lanes[i].id > id {
		i++
	}
	if i == len(q.lanes) || q.lanes[i].id != id {
		q.lanes = slices.Insert(q.lanes, i, &lane{id: id, index: len(q.lanes)})
	}
	return q.lanes[i]
}

// inBacklog says whether a sequence that a scan returned is part of the backlog.
func (l *lane) inBacklog(seq store.Seq) bool {
	_, far := l.far[seq]
	return l.horizon < seq && seq <= l.top && !far
}

// advance records that the lane has been revealed up to seq.
func (l *lane) advance(seq store.Seq) {
	l.top = seq
	if l.backlog.count == 0 {
		l.horizon = seq
	}
}

// claim takes an entry out of the backlog, to be resident.
func (l *lane) claim(e *Entry) {
	l.backlog.remove(e)
	l.advance(l.top)
	if e.Seq > l.horizon {
		if l.far == nil {
			l.far = map[store.Seq]struct{}{}
		}
		l.far[e.Seq] = struct{}{}
	}
}

// waiting counts the entries that wait for a consumer or for their redelivery.
func (q *Queue) waiting() total {
	t := q.resident
	for _, l := range q.lanes {
		t = t.plus(l.backlog)
	}
	return t
}

// load counts what a limit on sends counts: all entries but those that are out.
func (q *Queue) load() total { return q.waiting().plus(q.arrivals.total).plus(q.delayed.backlog) }
