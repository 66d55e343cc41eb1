package queue

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/queue/seqlist"
	"github.com/pabal-mq/pabal/internal/store"
)

// lane is the entries of one priority, or the delayed ones.
type lane struct {
	id    store.Lane
	index int // into Consumer.cursors

	ready     seqlist.List[Entry] // may reach beyond the window's end
	windowEnd store.Seq           // no entry of the backlog is at or below it
	top       store.Seq           // the last that was revealed
	backlog   total

	// outliers holds the sequences beyond the window that a scan may return although they are not backlog: they are
	// resident, or were so and their removal may not have reached the store yet.
	outliers map[store.Seq]struct{}

	// gaps are whole stretches of that kind. They hold a trash, or lie between the parts of one that was restored.
	gaps store.Spans

	// extensions counts the calls of include. A scan that began before one may have passed over what it brought.
	extensions int
}

// stretch is some entries of a lane that only the stores hold: all that they have in the spans.
type stretch struct {
	spans store.Spans
	total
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
	_, outlier := l.outliers[seq]
	return l.windowEnd < seq && seq <= l.top && !outlier && !l.gaps.Has(seq)
}

// pastGap returns the sequence after which to scan for what follows another.
func (l *lane) pastGap(after store.Seq) store.Seq {
	if gaps := l.gaps.From(after + 1); len(gaps) > 0 && gaps[0].First <= after+1 {
		return gaps[0].Last
	}
	return after
}

// takeBacklog empties the backlog, and returns where it is.
func (l *lane) takeBacklog() stretch {
	outliers := store.SpansOf(slices.Collect(maps.Keys(l.outliers)))
	s := stretch{store.Between(l.windowEnd+1, l.top).Minus(l.gaps).Minus(outliers), l.backlog}
	l.exclude(s)
	return s
}

// exclude takes a stretch out of the backlog.
func (l *lane) exclude(s stretch) {
	l.gaps, l.backlog = l.gaps.Plus(s.spans), l.backlog.minus(s.total)
	l.advance(l.top)
}

// include puts a stretch back into the backlog. If the window's end has to retreat for that, all else that it had passed
// becomes a gap.
func (l *lane) include(s stretch) {
	windowEnd := min(l.windowEnd, s.spans[0].First-1)
	l.gaps = l.gaps.Plus(store.Between(windowEnd+1, l.windowEnd)).Minus(s.spans)
	l.windowEnd, l.backlog = windowEnd, l.backlog.plus(s.total)
	l.extensions++
}

// advance records that the lane has been revealed up to seq.
func (l *lane) advance(seq store.Seq) {
	l.top = seq
	if l.backlog.count == 0 {
		l.windowEnd, l.gaps = seq, nil
	}
}

// claim takes an entry out of the backlog, to be resident.
func (l *lane) claim(e *Entry) {
	l.backlog.remove(e)
	l.advance(l.top)
	if e.Seq > l.windowEnd {
		if l.outliers == nil {
			l.outliers = map[store.Seq]struct{}{}
		}
		l.outliers[e.Seq] = struct{}{}
	}
}

// unclaim returns an entry that is out, and has not changed, to the backlog.
func (q *Queue) unclaim(e *Entry) {
	l := q.lane(e.Lane)
	q.retire(e)
	delete(l.outliers, e.Seq)
	l.include(stretch{store.Between(e.Seq, e.Seq), total{1, int64(e.Size)}})
	q.timers.noteBacklog(e.At)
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
