package queue

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/selector"
	"github.com/pabal-mq/pabal/internal/store"
)

// Browser shows a sink the ready messages that a queue had when it started, in their order, and changes nothing.
// It has the methods of a Consumer, and a goroutine of its own.
type Browser struct {
	q        *Queue
	sink     Sink
	selector *selector.Selector

	// Guarded by the queue's lock.
	lanes   []*lane     // those left
	tops    []store.Seq // where each ended at the start
	after   store.Seq   // how far the first of them has been read
	offers  []Offer     // read, and not yet taken
	refused bool
	running bool
	closed  bool
	drained func()
}

// Browse returns a browser, which offers nothing until Resume is called.
func (q *Queue) Browse(sink Sink, s *selector.Selector) *Browser {
	q.lock()
	defer q.unlock()
	b := &Browser{q: q, sink: sink, selector: s, lanes: slices.Clone(q.lanes), refused: true}
	for _, l := range b.lanes {
		b.tops = append(b.tops, l.top)
	}
	q.usedAt = q.now
	return b
}

// Resume says that the sink may take more.
func (b *Browser) Resume() {
	b.q.mu.Lock()
	defer b.q.mu.Unlock()
	b.refused = false
	if !b.running && !b.closed && !b.q.stopped {
		b.running = true
		b.q.shared.Workers.Go(b.run)
	} else if b.q.stopped {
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
		case b.q.stopped, len(b.offers) == 0 && len(b.lanes) == 0:
			b.end()
		case len(b.offers) > 0:
			if b.refused = !b.sink.Take(b.offers[0]); !b.refused {
				b.offers = b.offers[1:]
			}
		case b.after >= b.tops[0]:
			b.lanes, b.tops, b.after = b.lanes[1:], b.tops[1:], 0
		default:
			if err := b.readPage(b.lanes[0], b.tops[0]); err != nil {
				b.q.shared.Log.Error("cannot browse the queue to its end", "queue", b.q.name, "error", err)
				b.end()
			}
		}
	}
	b.running = false
}

// readPage fills b.offers from the next page of a lane. It lets go of the lock while it reads.
func (b *Browser) readPage(l *lane, top store.Seq) (err error) {
	q := b.q
	var entries []*Entry
	end := min(l.horizon, top)
	if b.after >= end {
		homes := q.homes()
		q.mu.Unlock()
		entries, end, err = q.scan(homes, l.id, b.after, top)
		q.mu.Lock()
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e *Entry) bool { return !l.inBacklog(e.Seq) })
	}
	var size pageSize
	for e := range l.ready.from(b.after) {
		if e.Seq > end {
			break
		}
		snapshot := *e
		if entries = append(entries, &snapshot); size.add(e) {
			end = e.Seq
		}
	}
	now := message.Now()
	entries = slices.DeleteFunc(entries, func(e *Entry) bool {
		return e.Seq > end || e.At != 0 && e.At <= now || e.NotBefore > now
	})
	b.after = end

	q.mu.Unlock()
	offers, err := b.match(entries)
	q.mu.Lock()
	b.offers = offers
	return err
}

// match reads the bodies of entries, and returns those that the selector matches, in order.
func (b *Browser) match(entries []*Entry) (offers []Offer, err error) {
	slices.SortFunc(entries, bySeq)
	messages := make([]*message.Message, len(entries))
	for i, e := range entries {
		messages[i] = e.msg
	}
	err = b.q.read(entries, messages)
	for i, m := range messages {
		if m != nil && b.selector.Matches(m, b.q.shared.Codecs) {
			offers = append(offers, b.q.offer(entries[i], m))
		}
	}
	return offers, err
}
