package journal

import (
	"sync"

	"github.com/pabal-mq/pabal/internal/store"
)

// intake is where callers meet the writer: batches go in, and the room that is left comes out.
type intake struct {
	wake chan struct{} // holds a token when the writer has something to look at

	mu      sync.Mutex
	batches []*store.Batch
	closed  bool

	room     room
	reserved int64
	retry    chan struct{} // set while someone waits for room
	wanted   int64         // the least that any of them asked for
}

// room is how many bytes of new messages fit.
type room struct {
	bytes int64
	alone int64 // for one reservation with no other beside it
}

func (in *intake) signal() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *intake) add(b *store.Batch) {
	in.mu.Lock()
	first := len(in.batches) == 0
	if !in.closed {
		in.batches = append(in.batches, b)
	}
	in.mu.Unlock()
	if first {
		in.signal()
	}
}

// take returns the waiting batches in exchange for an empty slice. If closed is set, they are the last.
func (in *intake) take(empty []*store.Batch) (batches []*store.Batch, closed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	batches, in.batches = in.batches, empty
	return batches, in.closed
}

func (in *intake) fits(bytes int64) bool {
	return in.closed || in.reserved+bytes <= in.room.bytes || in.reserved == 0 && bytes <= in.room.alone
}

// reserve sets bytes aside if they fit into the room and a loan.
func (in *intake) reserve(bytes, loan int64) (retry <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	wanted := bytes - loan
	if in.fits(wanted) {
		in.reserved += bytes
		return nil
	}
	if in.retry == nil {
		in.retry, in.wanted = make(chan struct{}), wanted
		in.signal()
	}
	in.wanted = min(in.wanted, wanted)
	return in.retry
}

// report takes the room that is left after batches that had reserved some, and says whether anyone still waits.
func (in *intake) report(left room, used int64) (full bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.room, in.reserved = left, max(0, in.reserved-used)
	in.admit()
	return in.retry != nil
}

func (in *intake) admit() {
	if in.retry != nil && in.fits(in.wanted) {
		close(in.retry)
		in.retry = nil
	}
}

// close refuses later batches, and lets go of those who wait for room.
func (in *intake) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.admit()
	in.signal()
}

func (in *intake) isClosed() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.closed
}
