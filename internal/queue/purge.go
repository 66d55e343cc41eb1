package queue

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/store"
)

// Purge deletes every entry that is not out, the delayed ones too, and returns how many there were.
func (q *Queue) Purge() int64 {
	q.lock()
	defer q.unlock()
	n := q.waiting().count + q.delayed.backlog.count
	q.counters.Removed += n
	q.removeWaiting(FatePurged)
	return n
}

func (q *Queue) removeWaiting(fate Fate) {
	q.purgeBacklog(&q.delayed, fate)
	for _, l := range q.lanes {
		q.purgeBacklog(l, fate)
		for e := l.ready.after(0); e != nil; e = l.ready.after(0) {
			q.take(e)
			q.remove(e, fate, 0)
		}
	}
	for len(q.parked) > 0 {
		q.remove(q.unpark(), fate, 0)
	}
}

// purgeBacklog deletes the ranges between a lane's far entries.
func (q *Queue) purgeBacklog(l *lane, fate Fate) {
	if l.backlog.count == 0 {
		return
	}
	first, count := l.horizon+1, l.backlog.count
	for _, kept := range append(slices.Sorted(maps.Keys(l.far)), l.top+1) {
		if kept > first {
			q.purgeRange(l.id, first, kept-1)
			q.end(Ending{Fate: fate, Lane: l.id, First: first, Last: kept - 1, Count: count})
			count = 0
		}
		first = max(first, kept+1)
	}
	l.extendTo(l.top)
}

func (q *Queue) purgeRange(l store.Lane, first, last store.Seq) {
	for _, home := range q.homes() {
		b := q.writes.To(home)
		b.Purges = append(b.Purges, store.Purge{Queue: q.id, Lane: l, First: first, Last: last})
	}
}

// purgeStores removes all that the stores hold of a deleted queue, including what was still arriving.
func (q *Queue) purgeStores() {
	q.purgeRange(store.Delayed, 0, maxSeq)
	for _, l := range q.lanes {
		q.purgeRange(l.id, 0, maxSeq)
	}
}

// Delete ends the queue, if allow returns no error for its counts, which are returned too. Allow is called under
// the queue's lock, before anything is removed from the stores.
func (q *Queue) Delete(allow func(Stats) error) (Stats, error) {
	q.lock()
	defer q.unlock()
	stats := q.stats()
	if q.deleted {
		return Stats{}, nil
	}
	if err := allow(stats); err != nil {
		return stats, err
	}
	q.deleted = true
	for _, e := range q.arrivals.entries[q.arrivals.head:] {
		q.lane(e.Lane)
		if e.ties != nil {
			q.addStaged(e.ties.staged, e.Seq)
		} else {
			q.end(e.ending(FateDeleted, 0))
		}
	}
	q.removeWaiting(FateDeleted)
	q.purgeStores()
	q.stop()
	for _, c := range q.consumers {
		c.closed, c.inTurn = true, false
		c.sink.End()
	}
	q.finishDrains()
	for _, l := range q.lanes {
		*l = lane{id: l.id, index: l.index}
	}
	q.census = census{}
	q.consumers, q.turns, q.leaving, q.parked, q.groups, q.values, q.unindexed = nil, nil, nil, nil, nil, nil, nil
	q.arrivals, q.delayed, q.resident, q.memory = arrivals{}, lane{id: store.Delayed}, total{}, 0
	return stats, nil
}
