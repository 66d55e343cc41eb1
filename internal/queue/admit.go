package queue

import (
	"errors"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/store"
)

// The reasons why a queue does not admit a message.
var (
	ErrFull      = errors.New("the queue is at its limit")
	ErrDuplicate = errors.New("the message is a duplicate")
	ErrDeleted   = errors.New("the queue has been deleted")
)

// arrivals is the entries that are admitted and not yet revealed, in order.
type arrivals struct {
	entries  []*Entry
	head     int // those before it have been revealed
	total    total
	barriers []barrier
	fresh    store.Seq // while the lock is held after a reveal, the first sequence that it revealed
}

// barrier is closed when no entry up to seq is arriving.
type barrier struct {
	seq    store.Seq
	passed chan struct{}
}

// first returns the lowest sequence that is arriving.
func (a *arrivals) first() store.Seq {
	if a.head == len(a.entries) {
		return maxSeq
	}
	return a.entries[a.head].Seq
}

// last returns the highest sequence that is arriving, or zero.
func (a *arrivals) last() store.Seq {
	if a.head == len(a.entries) {
		return 0
	}
	return last(a.entries).Seq
}

// openBarriers opens the barriers below a sequence.
func (a *arrivals) openBarriers(below store.Seq) {
	for len(a.barriers) > 0 && a.barriers[0].seq < below {
		close(a.barriers[0].passed)
		a.barriers = a.barriers[1:]
	}
}

// Describe returns the entry that the queue would give a message, without its sequence, and its home on disk.
func (q *Queue) Describe(m *message.Message) (store.Entry, Home) {
	s := q.Settings()
	e := store.Entry{Size: uint32(len(m.Body)), Lane: store.Delayed, At: m.DeliverAt}
	if q.transit {
		e.Lane, e.At = 0, 0
	} else if m.DeliverAt == 0 {
		e.Lane, e.At = store.Lane(min(int64(m.Priority), s.MaxPriority)), expiry(s, m)
	}
	if q.Keeps(m) {
		return e, Durable
	}
	return e, Spilled
}

// Keeps says whether a message would outlive a restart in this queue.
func (q *Queue) Keeps(m *message.Message) bool {
	return q.durable && (m.Persistent || q.Settings().AlwaysPersistent)
}

// Spills says whether a transient message would probably go to disk.
func (q *Queue) Spills() bool { return q.spilling.Load() }

func expiry(s *policy.Resolved, m *message.Message) message.Time {
	at := m.Expires
	switch {
	case s.ForcedTTL != policy.Unlimited:
		at = m.Arrived.Add(s.ForcedTTL)
	case at == 0 && s.DefaultTTL != policy.Unlimited:
		at = m.Arrived.Add(s.DefaultTTL)
	}
	if latest := m.Arrived.Add(s.TTL); s.TTL != policy.Unlimited && (at == 0 || latest < at) {
		return latest
	}
	return at
}

// Admission says how a queue is to take a message.
type Admission struct {
	Attempts store.Attempts
	Force    bool // the queue's limit does not refuse it, because it has been accepted elsewhere

	// IsNew, if set, has the last word. It is called under the queue's lock, so that of two duplicates only one gets in.
	IsNew func() bool
}

// Admit gives a message its place in the queue. The caller must write the entry to its home, unless that is
// Memory, and then reveal it: until then it holds up all that are admitted after it.
func (q *Queue) Admit(m *message.Message, how Admission) (*Entry, error) {
	e := &Entry{}
	e.Entry, e.Home = q.Describe(m)
	e.Attempts = how.Attempts

	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.over():
		return nil, ErrDeleted
	case !how.Force && q.refuses(total{1, int64(e.Size)}):
		return nil, ErrFull
	case how.IsNew != nil && !how.IsNew():
		return nil, ErrDuplicate
	}
	if e.Home == Spilled {
		spill := e.Lane == store.Delayed || q.lane(e.Lane).backlog.count > 0 || q.spareMemory() <= 0
		if spill != q.spilling.Load() {
			q.spilling.Store(spill)
		}
		q.spilled = q.spilled || spill
		if !spill {
			e.Home = Memory
		}
	}
	e.Seq = store.Seq(q.stores.NextIDs(1))
	q.warm(e, m)
	q.arrivals.entries = append(q.arrivals.entries, e)
	q.arrivals.total.add(e)
	return e, nil
}

// Staged is the entries that a transaction has written for a queue, numbered from 1 to Count.
type Staged struct {
	Count    uint64
	Lanes    []store.LaneTotal
	Earliest message.Time // no entry has an At before it; zero if none has one
	Spilled  bool         // some are transient
}

// Add counts an entry in, and returns it with its number.
func (s *Staged) Add(e store.Entry, h Home) store.Entry {
	i := 0
	for i < len(s.Lanes) && s.Lanes[i].Lane != e.Lane {
		i++
	}
	if i == len(s.Lanes) {
		s.Lanes = append(s.Lanes, store.LaneTotal{Lane: e.Lane})
	}
	s.Lanes[i].Count++
	s.Lanes[i].Bytes += int64(e.Size)
	if e.At != 0 && (s.Earliest == 0 || e.At < s.Earliest) {
		s.Earliest = e.At
	}
	s.Spilled = s.Spilled || h == Spilled
	s.Count++
	e.Seq = store.Seq(s.Count)
	return e
}

func (s *Staged) total() (t total) {
	for _, l := range s.Lanes {
		t = t.plus(total{l.Count, l.Bytes})
	}
	return t
}

// AdmitStaged is Admit for all of a transaction's entries. It returns one entry that stands for them, and the
// base that the transaction's outcome must give them.
func (q *Queue) AdmitStaged(s *Staged) (*Entry, store.Seq, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.over() {
		return nil, 0, ErrDeleted
	}
	base := store.Seq(q.stores.NextIDs(s.Count)) - 1
	e := &Entry{Entry: store.Entry{Seq: base + store.Seq(s.Count)}, rare: &rare{staged: s}}
	q.spilled = q.spilled || s.Spilled
	q.arrivals.entries = append(q.arrivals.entries, e)
	q.arrivals.total = q.arrivals.total.plus(s.total())
	return e, base, nil
}

// Reveal tells the queue that admitted entries have been written, and hands them to its consumers.
func (q *Queue) Reveal(entries []*Entry) {
	q.lock()
	for _, e := range entries {
		e.state = written
	}
	a := &q.arrivals
	a.fresh, q.sentAt = a.first(), q.now
	for ; a.head < len(a.entries) && a.entries[a.head].state == written; a.head++ {
		q.reveal(a.entries[a.head])
		a.entries[a.head] = nil
	}
	if a.head > len(a.entries)/2 {
		n := copy(a.entries, a.entries[a.head:])
		clear(a.entries[n:])
		a.entries, a.head = a.entries[:n], 0
	}
	a.openBarriers(a.first())
	q.dispatchAndUnlock()
}

func (q *Queue) reveal(e *Entry) {
	if t := e.trash(); t != nil {
		t.arrive(e)
		return
	}
	q.arrivals.total = q.arrivals.total.minus(e.weight())
	if s := e.staged(); s != nil {
		q.counters.Enqueued += s.total().count
		q.addStaged(s, e.Seq)
		return
	}
	l := q.lane(e.Lane)
	if l != &q.delayed {
		q.counters.Enqueued++
	}
	fits := l.backlog.count == 0 && (q.spareMemory()+cost(e.msg) > 0 || q.Settings().LastValueKey != "" || e.nowOrNever())
	if e.Home == Memory || fits && l != &q.delayed {
		l.advance(e.Seq)
		q.enter(e)
		return
	}
	q.dropBody(e)
	l.backlog.add(e)
	l.advance(e.Seq)
	q.timers.noteBacklog(e.At)
}

// weight counts what an arriving entry stands for.
func (e *Entry) weight() total {
	if s := e.staged(); s != nil {
		return s.total()
	}
	return total{1, int64(e.Size)}
}

// addStaged adds entries that only the stores hold, the last of which is at most top, to the backlog.
func (q *Queue) addStaged(s *Staged, top store.Seq) {
	for _, t := range s.Lanes {
		l := q.lane(t.Lane)
		l.backlog = l.backlog.plus(total{t.Count, t.Bytes})
		l.advance(top)
	}
	q.timers.noteBacklog(s.Earliest)
}

// Arrivals returns a channel that is closed when all that has been admitted so far is revealed, or nil if it is.
func (q *Queue) Arrivals() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := barrier{seq: q.arrivals.last()}
	if b.seq == 0 || q.stopped {
		return nil
	}
	b.passed = make(chan struct{})
	q.arrivals.barriers = append(q.arrivals.barriers, b)
	return b.passed
}
