package replicated

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// tenure is one ownership of a cluster's store. It implements store.Owned.
type tenure struct {
	replica *replica
	began   time.Time
	lease   atomic.Int64 // how long after that it is held

	leaving chan struct{} // closed when an administrator wants another node to lead
	leave   func()
	failed  chan struct{}
	ended   chan struct{} // closed after a failure, and after Close

	wake      chan struct{} // holds a token when there is a Done to call
	notifying chan struct{} // closed when the last Done has returned

	mu       sync.Mutex
	batches  []*store.Batch
	done     []func() // of the batches that are committed, for notify to call
	bytes    int      // about how many they make
	reserved int      // in the journal, and not yet claimed
	taken    bool
	closed   bool // it takes no more batches
	err      error
}

func newTenure(r *replica) *tenure {
	t := &tenure{
		replica: r, began: r.now, leaving: make(chan struct{}), failed: make(chan struct{}), ended: make(chan struct{}),
		wake: make(chan struct{}, 1), notifying: make(chan struct{}),
	}
	t.leave = sync.OnceFunc(func() { close(t.leaving) })
	r.workers.Go(t.notify)
	return t
}

// take gives the tenure to its one owner, without the transactions that an earlier one left unprepared.
func (t *tenure) take() bool {
	t.mu.Lock()
	free := !t.taken && !t.closed
	t.taken = true
	t.mu.Unlock()
	if !free || t.replica.machine.catchUp() != nil {
		return false
	}
	aborts, err := t.replica.machine.Aborts()
	for _, b := range aborts {
		t.Append(b)
	}
	return err == nil
}

// ask asks the owner to stop its broker and close the tenure. It reports whether there is an owner. The broker has a
// moment first, in which to answer the administrator.
func (t *tenure) ask() bool {
	time.AfterFunc(t.replica.node.retry(), t.leave)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = t.closed || !t.taken
	return t.taken
}

// Leaving implements store.Yielding.
func (t *tenure) Leaving() <-chan struct{} { return t.leaving }

// Held implements store.Owned.
func (t *tenure) Held() bool {
	return time.Since(t.began) < time.Duration(t.lease.Load()) && !isClosed(t.failed)
}

func (t *tenure) extend(until time.Time) { t.lease.Store(int64(until.Sub(t.began))) }

// Reserve implements store.Store.
func (t *tenure) Reserve(bytes int) <-chan struct{} {
	return t.reserve(bytes, t.replica.machine.Reserve)
}

// ReserveMove implements store.Store.
func (t *tenure) ReserveMove(bytes int) <-chan struct{} {
	return t.reserve(bytes, t.replica.machine.ReserveMove)
}

func (t *tenure) reserve(bytes int, ask func(int) <-chan struct{}) <-chan struct{} {
	retry := ask(bytes)
	if retry == nil {
		t.mu.Lock()
		t.reserved += bytes
		t.mu.Unlock()
		if t.over() {
			t.giveBack()
		}
	}
	return retry
}

// giveBack releases the room that no batch will claim now.
func (t *tenure) giveBack() {
	t.mu.Lock()
	reserved := t.reserved
	t.reserved = 0
	t.mu.Unlock()
	t.replica.machine.Append(&store.Batch{Reserved: max(0, reserved)})
}

// Append implements store.Store.
func (t *tenure) Append(b *store.Batch) {
	if b.HasRecords() || b.Done != nil {
		t.add(b, false)
		return
	}
	// The batch only gives back a reservation, of which the other nodes know nothing.
	t.mu.Lock()
	open := !t.closed // or else giveBack sees to it
	if open {
		t.reserved -= b.Reserved
	}
	t.mu.Unlock()
	if open {
		t.replica.machine.Append(b)
	}
}

func (t *tenure) add(b *store.Batch, last bool) {
	bytes := weigh(b)
	t.mu.Lock()
	wake := len(t.batches) == 0 || t.bytes+bytes >= worthEntryBytes
	if !t.closed {
		t.batches, t.bytes, t.closed = append(t.batches, b), t.bytes+bytes, last
	}
	t.mu.Unlock()
	if wake {
		signal(t.replica.mail.wake)
	}
}

// weigh guesses the size of an encoded batch.
func weigh(b *store.Batch) int {
	const recordBytes = 32
	bytes := recordBytes * (1 + len(b.Enqueues) + len(b.Updates) + len(b.Settles))
	for i := range b.Enqueues {
		bytes += b.Enqueues[i].Message.Size()
	}
	for _, d := range b.Definitions {
		bytes += len(d.Key) + len(d.Value)
	}
	return bytes
}

// next returns the batches for an entry, if at least so many bytes are waiting.
func (t *tenure) next(leastBytes int) []*store.Batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytes < leastBytes {
		return nil
	}
	n := 0
	for rest := t.bytes - entryBytes; n < len(t.batches) && t.bytes > rest; n++ {
		t.bytes -= weigh(t.batches[n])
	}
	batches := slices.Clone(t.batches[:n])
	t.batches = slices.Delete(t.batches, 0, n)
	return batches
}

// confirm takes batches that a majority has synced and that the journal has been given, and hands their Done to notify.
func (t *tenure) confirm(batches []*store.Batch) {
	t.mu.Lock()
	for _, b := range batches {
		t.reserved -= b.Reserved
		if b.Done != nil {
			t.done = append(t.done, b.Done)
		}
	}
	waiting := len(t.done) > 0
	t.mu.Unlock()
	if waiting {
		signal(t.wake)
	}
}

// notify calls every Done, in order, until the tenure ends. It has its own goroutine, so that no Done can delay the
// replica's heartbeats and cost this node its lead.
func (t *tenure) notify() {
	defer close(t.notifying)
	var calls []func()
	for {
		select {
		case <-t.ended:
			return
		case <-t.wake:
		}
		t.mu.Lock()
		calls, t.done = t.done, calls[:0]
		t.mu.Unlock()
		for _, done := range calls {
			if t.over() {
				return
			}
			done()
		}
		clear(calls)
	}
}

// end drops the waiting batches and all later ones. With a cause, it is a failure.
func (t *tenure) end(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over() {
		return
	}
	t.closed, t.batches, t.bytes, t.err = true, nil, 0, cause
	close(t.ended)
	if cause != nil {
		close(t.failed)
	}
	signal(t.replica.mail.wake)
}

func (t *tenure) over() bool { return isClosed(t.ended) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Usage implements store.Measured. The Raft log holds nothing that the journal does not.
func (t *tenure) Usage() store.Usage {
	log := t.replica.log.Usage()
	log.LiveBytes = 0
	return t.replica.machine.Usage().Plus(log)
}

// Failed implements store.Store.
func (t *tenure) Failed() <-chan struct{} { return t.failed }

// Close implements store.Store. It may be called more than once.
func (t *tenure) Close() error {
	t.add(&store.Batch{Done: func() { t.end(nil) }}, true)
	<-t.notifying
	return t.err
}

// read runs a read of the journal. Damage ends the tenure before the broker hears of it, so that it drops no
// message that the other nodes still have.
func read[T any](t *tenure, do func(*machine) (T, error)) (result T, err error) {
	if err := t.replica.machine.catchUp(); err != nil {
		return result, err
	}
	if result, err = do(t.replica.machine); errors.Is(err, store.ErrDamaged) {
		t.replica.distrust(err)
		err = fmt.Errorf("this node cannot read its copy, and leaves the work to another: %s", cause(err))
		t.end(err)
	}
	return result, err
}

// State implements store.Store.
func (t *tenure) State() (*store.State, error) {
	state, err := read(t, (*machine).State)
	if err == nil {
		state.Definitions = withoutOwn(state.Definitions)
	}
	return state, err
}

func withoutOwn(all []store.Definition) (rest []store.Definition) {
	for _, d := range all {
		if !isOwn(d) {
			rest = append(rest, d)
		}
	}
	return rest
}

// Scan implements store.Store.
func (t *tenure) Scan(queue store.QueueID, lane store.Lane, after store.Seq, limit int) ([]store.Entry, error) {
	return read(t, func(m *machine) ([]store.Entry, error) { return m.Scan(queue, lane, after, limit) })
}

// ScanTimed implements store.Store.
func (t *tenure) ScanTimed(queue store.QueueID, after store.Entry, limit int) ([]store.Entry, error) {
	return read(t, func(m *machine) ([]store.Entry, error) { return m.ScanTimed(queue, after, limit) })
}

// Load implements store.Store.
func (t *tenure) Load(queue store.QueueID, entries []store.Entry) ([]*message.Message, error) {
	return read(t, func(m *machine) ([]*message.Message, error) { return m.Load(queue, entries) })
}

// Export implements store.Store.
func (t *tenure) Export(emit func(*store.Batch) error) error {
	var emitted error // the caller's own, which says nothing about this node's files
	_, err := read(t, func(m *machine) (any, error) {
		err := m.Export(func(b *store.Batch) error {
			public := *b
			public.Definitions = withoutOwn(b.Definitions)
			emitted = emit(&public)
			return emitted
		})
		if emitted != nil {
			return nil, nil
		}
		return nil, err
	})
	return errors.Join(emitted, err)
}
