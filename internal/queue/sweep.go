package queue

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

const never = message.Time(math.MaxInt64)

// timers knows when entries expire or fall due. The resident ones are found by walking the window, and those of
// the backlog through the stores' time index.
type timers struct {
	timer *time.Timer
	setAt message.Time

	ready      message.Time // no ready entry needs to be looked at before
	readyFloor message.Time // keeps the walks apart, in proportion to what they cost

	backlog message.Time   // no entry of the backlog is due before, but for those that more promises
	more    bool           // the last sweep stopped at the end of a page
	swept   [2]store.Entry // by Home, how far the time index has been dealt with
}

func newTimers() timers { return timers{setAt: never, ready: never, backlog: never} }

func (t *timers) noteReady(at message.Time) {
	if at != 0 {
		t.ready = min(t.ready, max(at, t.readyFloor))
	}
}

func (t *timers) noteBacklog(at message.Time) {
	if at != 0 {
		t.backlog = min(t.backlog, at)
	}
}

// set makes sure that the queue looks for work no later than at.
func (t *timers) set(at message.Time, q *Queue) {
	if at >= t.setAt {
		return
	}
	t.stop()
	t.setAt = at
	t.timer = time.AfterFunc(at.Sub(q.now), func() {
		q.lock()
		defer q.dispatchAndUnlock()
		t.setAt = never
	})
}

func (t *timers) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

// ClockJumped sets the queue's timer anew. Timers count the time that passes, but entries are due at an instant.
func (q *Queue) ClockJumped() {
	q.lock()
	defer q.dispatchAndUnlock()
	q.timers.stop()
	q.timers.setAt, q.timers.readyFloor, q.timers.ready = never, 0, q.now
}

// sweepReady expires the ready entries whose time is up.
func (q *Queue) sweepReady() {
	t := &q.timers
	if t.ready > q.now {
		return
	}
	t.ready = never
	t.readyFloor = q.now + 10 + message.Time(min(q.resident.count/1000, 500))
	var expired []*Entry
	for _, l := range q.lanes {
		for e := range l.ready.From(0) {
			if e.At != 0 && e.At <= q.now {
				expired = append(expired, e)
			} else {
				t.noteReady(e.At)
			}
		}
	}
	for _, e := range expired {
		q.take(e)
		q.discard(e, message.Expired, nil, "")
	}
}

// nextBacklogSweep returns when the time index has to be read next. That waits for what is already leaving.
func (q *Queue) nextBacklogSweep() message.Time {
	switch {
	case len(q.leaving) >= pageEntries:
		return never
	case q.timers.more:
		return 0
	}
	return q.timers.backlog
}

// sweepBacklog deals with a page of the entries in the backlog that have expired or are due.
func (q *Queue) sweepBacklog() {
	t := &q.timers
	if q.nextBacklogSweep() > q.now {
		return
	}
	for home := range t.swept {
		if t.backlog <= t.swept[home].At {
			t.swept[home] = store.Entry{At: t.backlog - 1, Seq: maxSeq}
		}
	}
	t.backlog, t.more = never, true

	var found [2][]store.Entry
	homes, swept := q.homes(), t.swept
	defer q.endScan()
	if !q.unlocked(func() (err error) {
		for _, home := range homes {
			found[home], err = q.stores.ByHome[home].ScanTimed(q.id, swept[home], pageEntries)
			if err != nil {
				break
			}
		}
		return err
	}) {
		return
	}
	for _, e := range q.collectDue(found) {
		l := q.lane(e.Lane)
		l.claim(e)
		q.markOut(e)
		if l == &q.delayed {
			q.depart(Departure{Entry: e, Kind: Due})
		} else {
			q.discard(e, message.Expired, nil, "")
		}
	}
}

// collectDue returns the entries of the backlog whose time has come, in order, from a page of each time index.
func (q *Queue) collectDue(found [2][]store.Entry) (due []*Entry) {
	t := &q.timers
	t.more = false
	for home, entries := range found {
		for i, stored := range entries {
			if stored.At > q.now {
				t.noteBacklog(stored.At)
				break
			}
			t.swept[home], t.more = stored, t.more || i == pageEntries-1
			if q.lane(stored.Lane).inBacklog(stored.Seq) {
				due = append(due, &Entry{Entry: stored, Home: Home(home)})
			}
		}
	}
	slices.SortFunc(due, func(a, b *Entry) int { return cmp.Or(cmp.Compare(a.At, b.At), bySeq(a, b)) })
	return due
}
