package replicated

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// counter is a queue with one entry, in whose failure count each batch leaves its number.
const counter store.QueueID = 100

var counterEntry = store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(1, 1, counter)}}

// checker gives each leadership its batches, and compares what the next one finds with a model. The store must hold
// exactly what some first batches of the last leadership make of the model, and all that were confirmed must be among
// them. That leaves no room for a lost or invented message, a change of order, or half a transaction.
type checker struct {
	mu         sync.Mutex
	workload   *storetest.Workload
	model      *memory.Store
	current    *writer
	number     uint32
	violations []string

	leaderships, confirmed int
}

// writer is the history of one leadership.
type writer struct {
	began     time.Time
	base      uint32 // the number that it found
	first     uint32 // that of its first batch
	batches   []*store.Batch
	confirmed int
	kept      int // how many of its batches the next leadership found
}

func newChecker(seed uint64) *checker {
	c := &checker{workload: storetest.NewWorkload(seed, 300, 200), model: memory.New(), current: &writer{first: 1}}
	c.model.Append(&counterEntry)
	return c
}

func (c *checker) violate(format string, args ...any) {
	c.violations = append(c.violations, fmt.Sprintf(format, args...))
}

// begin checks what a leadership has found. It returns nil if a later leadership has been quicker to look.
func (c *checker) begin(began time.Time, found *storetest.Contents) *writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.current
	if began.Before(last.began) {
		return nil
	}
	i := slices.IndexFunc(found.Entries, func(h store.Held) bool { return h.Queue == counter })
	if i < 0 {
		c.violate("lost: the store is empty")
		return nil
	}
	number := found.Entries[i].Failures
	if number >= last.first {
		last.kept = int(number-last.first) + 1
	}
	if last.kept > len(last.batches) || last.kept == 0 && number != last.base {
		c.violate("lost or invented: the store ends with batch %d, after a leadership that found %d and began with %d", number, last.base, last.first)
		return nil
	}
	if last.kept < last.confirmed {
		c.violate("lost: %d batches were confirmed, and %d are there", last.confirmed, last.kept)
	}
	for _, b := range last.batches[:last.kept] {
		c.model.Append(b)
	}
	c.model = storetest.Restarted(c.model)
	if want, _ := storetest.Read(c.model); found.Diff(want) != "" {
		c.violate("altered: %.500s", found.Diff(want))
	}
	c.leaderships++
	c.current = &writer{began: began, base: number, first: c.number + 1}
	return c.current
}

// next returns a batch for a leadership, and what to call when that is confirmed.
func (c *checker) next(w *writer) (store.Batch, func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &store.Batch{Definitions: []store.Definition{{Kind: "written after its leadership", Value: []byte{}}}}
	if w == c.current {
		c.number++
		b = c.workload.Next()
		b.Updates = append(b.Updates, store.Update{Queue: counter, Seq: 1, Attempts: store.Attempts{Failures: c.number}})
	}
	w.batches = append(w.batches, b)
	n := len(w.batches)
	return *b, func() { c.confirm(w, n) }
}

func (c *checker) confirm(w *writer, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n <= w.confirmed {
		c.violate("order: batch %d of a leadership was confirmed after batch %d", n, w.confirmed)
	}
	if w != c.current && n > w.kept {
		c.violate("two writers: a leadership confirmed its batch %d, and the next had begun with %d of them", n, w.kept)
	}
	w.confirmed = n
	c.confirmed++
}

func (c *checker) counts() (leaderships, confirmed int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leaderships, c.confirmed
}
