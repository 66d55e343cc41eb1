package broker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// batch is one atomic change: its records for each store, and what follows when they are written.
type batch struct {
	broker *Broker
	writes queue.Writes
	held   [2][]store.Held // the slabs behind the enqueues' entries
	bytes  int             // of the messages in it
	coming int             // how many more are likely to follow, so that its lists need not grow

	arrivals []arrival
	byQueue  map[*Queue]int // indexes arrivals, once they are many
	after    []func()       // run when it is written and revealed

	landing  *landing     // made when a mark needs it
	awaiting atomic.Int32 // the stores that have not finished, and one for submit
	appended time.Time    // if it has messages for the durable store

	// For a batch of a connection.
	answers      []answer
	sendingBytes int
	unanswerable int // what it still waits for: itself, and the originals of duplicates; under the outbox's lock
}

// arrival is the entries that a batch has admitted to one queue.
type arrival struct {
	queue   *Queue
	entries []*queue.Entry
}

// landing tells whoever repeats a message when the original is durable. It outlives its batch in marks.
type landing struct {
	mu      sync.Mutex
	landed  bool
	waiters []func()
}

// then calls f when the batch has landed, which may be at once.
func (l *landing) then(f func()) {
	l.mu.Lock()
	landed := l.landed
	if !landed {
		l.waiters = append(l.waiters, f)
	}
	l.mu.Unlock()
	if landed {
		f()
	}
}

func (l *landing) land() {
	l.mu.Lock()
	waiters := l.waiters
	l.landed, l.waiters = true, nil
	l.mu.Unlock()
	for _, f := range waiters {
		f()
	}
}

func (b *Broker) newBatch() *batch { return &batch{broker: b} }

// admit gives a message a place in a queue. Once it has been admitted to all its queues, call record.
func (b *batch) admit(q *Queue, m *message.Message, attempts store.Attempts, force bool) error {
	e, err := q.Admit(m, attempts, force)
	if err != nil {
		return err
	}
	b.arrive(q, e)
	if e.Home != queue.Memory {
		b.hold(q, e.Entry, e.Home)
	}
	return nil
}

func (b *batch) hold(q *Queue, e store.Entry, home queue.Home) {
	b.held[home] = append(b.held[home], store.Held{Queue: q.ID(), Entry: e})
}

// record writes a message, once to each store, with the entries that have been held since the last one.
func (b *batch) record(m *message.Message) {
	const slabEntries = 64
	for home, held := range b.held {
		if n := len(held); n > 0 {
			w := b.writes.To(queue.Home(home))
			w.Enqueues = append(sized(w.Enqueues, b.coming), store.Enqueue{Message: m, Entries: held[:n:n]})
			if b.held[home] = held[n:]; cap(held) == n && len(w.Enqueues) > 1 {
				b.held[home] = make([]store.Held, 0, slabEntries)
			}
		}
	}
	b.bytes += m.Size()
}

// sized gives a list that has not been made yet room for one item, and for those that are coming.
func sized[T any](list []T, coming int) []T {
	const maxComing = 256
	if list == nil {
		return make([]T, 0, 1+min(coming, maxComing))
	}
	return list
}

// arrive notes an entry to reveal.
func (b *batch) arrive(q *Queue, e *queue.Entry) {
	const few = 16
	i, found := b.byQueue[q]
	if b.byQueue == nil {
		for i = 0; i < len(b.arrivals) && b.arrivals[i].queue != q; {
			i++
		}
		found = i < len(b.arrivals)
	}
	if !found {
		i = len(b.arrivals)
		b.arrivals = append(b.arrivals, arrival{queue: q})
		if i < few {
			b.arrivals[i].entries = sized(b.arrivals[i].entries, b.coming)
		} else if i == few {
			b.byQueue = map[*Queue]int{}
			for j, a := range b.arrivals {
				b.byQueue[a.queue] = j
			}
		} else {
			b.byQueue[q] = i
		}
	}
	b.arrivals[i].entries = append(b.arrivals[i].entries, e)
}

func (b *batch) define(d store.Definition) {
	w := b.writes.To(queue.Durable)
	w.Definitions = append(w.Definitions, d)
}

// submit appends the batch to the stores. If it has no records it is complete before submit returns.
func (b *batch) submit() {
	b.awaiting.Store(1)
	if w := b.writes[queue.Durable]; w != nil && len(w.Enqueues) > 0 {
		b.appended = time.Now()
	}
	for home, w := range b.writes {
		if w != nil {
			b.awaiting.Add(1)
			w.Done = b.written
			b.broker.shared.Stores[home].Append(w)
		}
	}
	b.written()
}

func (b *batch) written() {
	if b.awaiting.Add(-1) > 0 {
		return
	}
	if !b.appended.IsZero() {
		b.broker.syncs.note(time.Since(b.appended))
	}
	for _, a := range b.arrivals {
		a.queue.Reveal(a.entries)
	}
	if b.landing != nil {
		b.landing.land()
	}
	for _, f := range b.after {
		f()
	}
}
