package storetest

import (
	"bytes"
	"slices"
	"sync"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

func testDoneOrder(s *subject) {
	const batches = 200
	var appending sync.Mutex // a Done called from within Append would deadlock on it
	var order []int
	finished := make(chan struct{})
	for i := range batches {
		appending.Lock()
		s.store.Append(&store.Batch{Enqueues: enqueues(1, store.Seq(i+1)), Done: func() {
			appending.Lock()
			defer appending.Unlock()
			if entries, err := s.store.Scan(1, 0, store.Seq(i), 1); len(entries) != 1 {
				s.Errorf("batch %d cannot be read from its Done: %v", i, err)
			}
			order = append(order, i)
			if i == batches-1 {
				s.store.Append(&store.Batch{Done: func() { close(finished) }})
			}
		}})
		appending.Unlock()
	}
	<-finished
	if len(order) != batches || !slices.IsSorted(order) {
		s.Fatalf("Done was called in the order %v", order)
	}
}

func testClose(s *subject) {
	var done []int
	s.store.Append(&store.Batch{Enqueues: enqueues(1, 1), Done: func() { done = append(done, 1) }})
	s.store.Append(&store.Batch{Enqueues: enqueues(1, 2)})
	s.close()
	s.store.Append(&store.Batch{Enqueues: enqueues(1, 3), Done: func() { done = append(done, 3) }})
	if s.restart() {
		equal(s, s.scan(1, 0, 0, 10), 1, 2)
	}
	equal(s, done, 1)
}

// testConcurrent replaces a pair of entries again and again, beside one that stays, while others read.
func testConcurrent(s *subject) {
	const size = 2000
	s.commit(store.Batch{Enqueues: []store.Enqueue{Enqueue(1, size, 1), Enqueue(2, size, 1), Enqueue(3, size, 1)}})
	stop := make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(stop)
	for range 2 {
		readers.Go(func() {
			for !s.Failed() {
				select {
				case <-stop:
					return
				default:
					s.readPair(size)
				}
			}
		})
	}
	for seq := store.Seq(4); seq < 1000; seq += 2 {
		b := store.Batch{Enqueues: []store.Enqueue{Enqueue(seq, size, 1), Enqueue(seq+1, size, 1)}, Settles: settles(1, seq-2, seq-1)}
		if seq%20 == 0 {
			s.commit(b)
		} else {
			s.store.Append(&b)
		}
	}
}

func (s *subject) readPair(size int) {
	entries, err := s.store.Scan(1, 0, 0, 10)
	if err != nil || len(entries) != 3 {
		s.Errorf("a scan gave %v, %v; want three entries", seqs(entries), err)
		return
	}
	messages, err := s.store.Load(1, entries)
	if err != nil || messages[0] == nil {
		s.Errorf("the entry that stays cannot be loaded: %v", err)
	}
	for i, m := range messages {
		if m != nil && !bytes.Equal(m.Body, Message(uint64(entries[i].Seq), size).Body) {
			s.Errorf("entry %d has the body of message %d", entries[i].Seq, m.ID)
		}
	}
}

func testModel(s *subject) {
	model, workload := memory.New(), NewWorkload(1, 200, 6000)
	for round := range 8 {
		for range 500 {
			b := workload.Next()
			model.Append(b)
			s.store.Append(b)
		}
		s.commit(store.Batch{})
		if round%2 == 1 && s.restart() {
			model = Restarted(model)
		}
		Same(s, s.store, model)
	}
}
