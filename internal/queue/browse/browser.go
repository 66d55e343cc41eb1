// Package browse shows a client the messages of a queue without taking them.
package browse

import (
	"errors"
	"log/slog"
	"sync"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/task"
)

// Browser shows a sink the ready messages that a queue had when it started, in their order. It has the methods of a
// queue.Consumer, and a goroutine while the sink takes more.
type Browser struct {
	Options
	walk *queue.Walk // the goroutine's

	mu      sync.Mutex    // the sink is called under it, as it is under a queue's lock
	found   []queue.Found // read, and not yet taken
	refused bool
	running bool
	closed  bool
	drained func()
}

// Options is what a browser is made from.
type Options struct {
	Queue *queue.Queue
	Match func(*message.Message) bool
	Sink  queue.Sink
	Tasks *task.Group
	Log   *slog.Logger
}

// New returns a browser, which offers nothing until Resume is called.
func New(o Options) *Browser {
	o.Queue.MarkUsed()
	return &Browser{Options: o, walk: o.Queue.WalkReady(), refused: true}
}

// Resume says that the sink may take more.
func (b *Browser) Resume() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refused = false
	if !b.running && !b.closed {
		b.running = true
		b.Tasks.Go(b.run)
	}
}

// Drain calls done, under the browser's lock, when it has shown everything.
func (b *Browser) Drain(done func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drained = done
	if b.closed {
		done()
	}
}

// Close stops the browser.
func (b *Browser) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed, b.found = true, nil
}

func (b *Browser) run() {
	for b.offer() {
		if b.walk.Done() {
			b.end()
			continue
		}
		found, err := b.walk.Next(b.Match)
		b.mu.Lock()
		b.found = found
		b.mu.Unlock()
		if err != nil && !errors.Is(err, queue.ErrDeleted) {
			b.Log.Error("cannot browse the queue to its end", "queue", b.Queue.Name(), "error", err)
		}
		if err != nil {
			b.end()
		}
	}
}

// offer passes what has been read to the sink, and says whether the goroutine is to go on and read more.
func (b *Browser) offer() (more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.found) > 0 && !b.closed && !b.refused {
		f := b.found[0]
		b.refused = !b.Sink.Take(queue.Offer{Message: f.Message, Expires: f.At, Failures: f.Failures, Redelivered: f.Delivered})
		if !b.refused {
			b.found = b.found[1:]
		}
	}
	b.running = !b.closed && !b.refused
	return b.running
}

func (b *Browser) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	b.closed = true
	b.Sink.End()
	if b.drained != nil {
		b.drained()
	}
}
