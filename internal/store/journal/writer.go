package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
)

const (
	writeBytes     = 1 << 20 // frames are gathered into writes of about this size
	groupBytes     = 8 << 20 // a long queue of batches is synced and answered in parts of about this size
	maxBufferBytes = 2 * store.MaxBatchBytes
	tickInterval   = time.Second
)

// writer is the part of a journal that belongs to its one writing goroutine.
type writer struct {
	*Journal
	log    *log
	framer framer
	framed []*store.Batch // those in the framer
	ticker *time.Ticker

	written int64 // bytes of frames, ever
	vouched bool  // every frame that has records is followed by one that says it is durable

	space
	upkeep
}

// newWriter gives a journal the state that was recovered, and returns its writer.
func newWriter(j *Journal, r *recovery) *writer {
	j.salt, j.state = r.salt, r.state
	w := &writer{Journal: j, log: r.log(), written: r.replayed, vouched: r.replayed == 0}
	w.generation, w.stale, w.review = r.generation, r.stale, true
	return w
}

// begin makes a recovered log ready for batches.
func (w *writer) begin() error {
	if w.log.id == 0 {
		if err := w.log.roll(); err != nil {
			return fmt.Errorf("cannot start the journal: %w; it needs room for a file of %d bytes", err, w.log.FileBytes)
		}
	}
	if !w.log.Replica {
		w.intake.batches = w.state.aborts()
	}
	if err := w.provide(); err != nil {
		return err
	}
	w.report(0)
	return nil
}

// run serves until the journal is closed, or fails.
func (w *writer) run() (err error) {
	w.ticker = time.NewTicker(tickInterval)
	defer w.ticker.Stop()
	defer func() { err = errors.Join(err, w.log.close()) }()
	if err := w.provide(); err != nil {
		return err
	}
	var batches []*store.Batch
	for {
		var closed bool
		batches, closed = w.intake.take(batches[:0])
		busy, err := w.serve(batches)
		if err != nil {
			return err
		}
		if closed {
			return w.end()
		}
		clear(batches)
		if err := w.pause(busy); err != nil {
			return err
		}
	}
}

// serve commits batches, with a step of upkeep after each group of them. It reports whether upkeep has more to do.
func (w *writer) serve(batches []*store.Batch) (busy bool, err error) {
	for {
		before := w.written
		if batches, err = w.commit(batches); err != nil {
			return false, err
		}
		if busy, err = w.step(w.written - before); err != nil || len(batches) == 0 {
			return busy, err
		}
	}
}

// pause waits for work, unless upkeep has some.
func (w *writer) pause(busy bool) error {
	if busy {
		w.intake.signal()
	}
	select {
	case <-w.intake.wake:
		return nil
	case <-w.ticker.C:
		return w.tick()
	}
}

// commit writes a group of the first batches, syncs if any of them asks to be told, and returns the rest.
func (w *writer) commit(batches []*store.Batch) (rest []*store.Batch, err error) {
	var reserved int64
	var awaited bool
	n := 0
	for limit := w.written + groupBytes; n < len(batches) && w.written < limit; n++ {
		if err := w.add(batches[n]); err != nil {
			return nil, err
		}
		reserved += int64(batches[n].Reserved)
		awaited = awaited || batches[n].Done != nil && !batches[n].Unsynced
	}
	if err := w.flush(); err != nil {
		return nil, err
	}
	w.report(reserved)
	if awaited {
		if err := w.log.sync(); err != nil {
			return nil, err
		}
	}
	for _, b := range batches[:n] {
		if b.Done != nil {
			b.Done()
		}
	}
	return batches[n:], nil
}

// add frames a batch. It takes effect at the next flush, or sooner.
func (w *writer) add(b *store.Batch) error {
	if len(w.framed) == 0 {
		if err := w.aim(); err != nil {
			return err
		}
	}
	start := len(w.framer.buf)
	if !w.framer.add(b) {
		w.framer.buf = w.framer.buf[:start]
		return nil
	}
	w.framed, w.vouched = append(w.framed, b), false
	if size := int64(len(w.framer.buf) - start); size > maxFrameBytes {
		return fmt.Errorf("a batch of %d bytes is above the journal's limit of %d", size, int64(maxFrameBytes))
	}
	if len(w.framer.buf) >= writeBytes || w.log.end+int64(len(w.framer.buf)) >= w.log.limit() {
		return w.flush()
	}
	return nil
}

// aim points the empty framer at the end of the log, in a new segment if need be.
func (w *writer) aim() error {
	l, f := w.log, &w.framer
	if l.spent() {
		if err := w.await(l.roll); err != nil {
			return err
		}
		w.review = true
		if err := w.provide(); err != nil {
			return err
		}
	}
	f.mark, f.segment, f.base, f.synced = l.salt.mark(l.id), l.id, uint32(l.end), uint32(l.synced)
	return nil
}

// flush writes the framed batches, and applies them.
func (w *writer) flush() error {
	f := &w.framer
	if len(f.buf) == 0 {
		return nil
	}
	if err := w.await(func() error { return w.log.extend(len(f.buf)) }); err != nil {
		return err
	}
	if err := w.log.write(f.buf); err != nil {
		return err
	}
	w.written += int64(len(f.buf))
	err := w.apply()
	if cap(f.buf) > maxBufferBytes {
		f.buf = nil
	}
	clear(w.framed)
	w.framed, f.buf, f.places = w.framed[:0], f.buf[:0], f.places[:0]
	return err
}

func (w *writer) apply() error {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	places := w.framer.places
	for _, b := range w.framed {
		if err := w.state.apply(b, w.log.id, places); err != nil {
			return err
		}
		places = places[len(b.Enqueues):]
	}
	return nil
}

// vouch makes the log durable, and says so in an empty frame. Without that, damage to the last frames before a
// crash would look like a torn tail.
func (w *writer) vouch() error {
	l := w.log
	if err := l.sync(); err != nil || w.vouched || l.Volatile {
		return err
	}
	f := framer{mark: l.salt.mark(l.id), base: uint32(l.end), synced: uint32(l.synced)}
	f.add(&store.Batch{})
	if err := l.extend(len(f.buf)); lacksRoom(err) {
		return nil
	} else if err != nil {
		return err
	}
	w.vouched = true
	return l.write(f.buf)
}

// end leaves the directory so that the next start has nothing to replay, if there is room for that.
func (w *writer) end() error {
	if w.log.Volatile {
		return nil
	}
	if w.stale || w.written > w.checkpointed {
		if err := w.checkpoint(); err != nil && !lacksRoom(err) {
			return err
		}
	}
	w.idle = true
	for w.surplus() {
		if err := w.log.dropSpare(); err != nil {
			return err
		}
	}
	return nil
}
