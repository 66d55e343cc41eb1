package queue

import (
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/selector"
)

// Browser shows a sink the ready messages that a queue had when it started, in their order, and changes nothing.
// It has the methods of a Consumer, and a goroutine of its own.
type Browser struct {
	q        *Queue
	sink     Sink
	selector *selector.Selector

	// Guarded by the queue's lock.
	walk    *Walk
	offers  []Offer // read, and not yet taken
	refused bool
	running bool
	closed  bool
	drained func()
}

// Browse returns a browser, which offers nothing until Resume is called.
func (q *Queue) Browse(sink Sink, s *selector.Selector) *Browser {
	q.lock()
	defer q.unlock()
	q.usedAt = q.now
	return &Browser{q: q, sink: sink, selector: s, walk: q.walk(false), refused: true}
}

// Resume says that the sink may take more.
func (b *Browser) Resume() {
	b.q.mu.Lock()
	defer b.q.mu.Unlock()
	b.refused = false
	if !b.running && !b.closed && !b.q.over() {
		b.running = true
		b.q.shared.Workers.Go(b.run)
	} else if b.q.over() {
		b.end()
	}
}

// Drain calls done, under the queue's lock, when the browser has shown everything.
func (b *Browser) Drain(done func()) {
	b.q.mu.Lock()
	defer b.q.mu.Unlock()
	if b.drained = done; b.closed {
		done()
	}
}

// Close stops the browser.
func (b *Browser) Close() {
	b.q.mu.Lock()
	defer b.q.mu.Unlock()
	b.closed, b.offers = true, nil
}

func (b *Browser) end() {
	if b.closed {
		return
	}
	b.closed = true
	b.sink.End()
	if b.drained != nil {
		b.drained()
	}
}

func (b *Browser) run() {
	b.q.mu.Lock()
	defer b.q.mu.Unlock()
	for !b.closed && !b.refused {
		switch {
		case b.q.over(), len(b.offers) == 0 && b.walk.Done():
			b.end()
		case len(b.offers) > 0:
			if b.refused = !b.sink.Take(b.offers[0]); !b.refused {
				b.offers = b.offers[1:]
			}
		default:
			if err := b.readPage(); err != nil && !b.q.over() {
				b.q.shared.Log.Error("cannot browse the queue to its end", "queue", b.q.Name(), "error", err)
				b.end()
			}
		}
	}
	b.running = false
}

// readPage fills b.offers from the next page. It lets go of the lock while it reads.
func (b *Browser) readPage() error {
	defer b.q.endWalkScan()
	entries, err := b.walk.page(func(m *message.Message) bool { return b.selector.Matches(m, b.q.shared.Codecs) })
	for _, e := range entries {
		b.offers = append(b.offers, b.q.offer(e))
	}
	return err
}
