package storetest

import (
	"errors"
	"math"
	"testing"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// Feed appends the next n batches of a workload to some stores, and waits until they are durable.
func (w *Workload) Feed(t testing.TB, n int, stores ...store.Store) {
	t.Helper()
	for range n {
		b := w.Next()
		for _, s := range stores {
			s.Append(b)
		}
	}
	for _, s := range stores {
		Commit(t, s, store.Batch{})
	}
}

// testExport empties the store and writes over it while the export has hardly begun. The copy must then follow the
// model through the outcomes of the transactions that were open.
func testExport(s *subject) {
	model, copied, workload := memory.New(), memory.New(), NewWorkload(2, 2000, 3000)
	workload.Feed(s, 1000, s.store, model)
	batches := 0
	err := s.store.Export(func(b *store.Batch) error {
		batches++
		if batches == 1 {
			if b.Stage != 0 || len(b.Definitions) == 0 {
				s.Error("the export does not begin with the definitions")
			}
			s.overwrite()
		}
		copied.Append(b)
		return nil
	})
	if err != nil || batches < 3 {
		s.Fatalf("the export ended after %d batches: %v", batches, err)
	}
	Same(s, copied, model)
	workload.Feed(s, 300, copied, model)
	Same(s, copied, model)
}

func (s *subject) overwrite() {
	const queue, first, size = 99, 1 << 40, 32 << 10
	for _, l := range s.state().Lanes {
		s.commit(store.Batch{Purges: []store.Purge{{Queue: l.Queue, Lane: l.Lane, Last: math.MaxUint64}}})
	}
	for _, p := range s.state().Prepared {
		s.commit(store.Batch{Outcome: &store.Outcome{Tx: p.Tx}})
	}
	for seq := store.Seq(first); seq < first+100; seq++ {
		s.commit(store.Batch{
			Definitions: []store.Definition{stagedDefinition},
			Enqueues:    []store.Enqueue{Enqueue(seq, size, queue)}, Settles: settles(queue, seq-1),
		})
	}
}

func testExportFanOut(s *subject) {
	const messages, size = 600, 4000
	for seq := range store.Seq(messages) {
		s.store.Append(&store.Batch{Enqueues: []store.Enqueue{Enqueue(seq+1, size, 1, 2, 3)}})
	}
	s.commit(store.Batch{Settles: settles(2, 7)})
	s.lasting(func() {
		var bodies, entries int
		err := s.store.Export(func(b *store.Batch) error {
			if len(b.Enqueues)*size > store.MaxBatchBytes/2 {
				s.Errorf("a batch has %d messages", len(b.Enqueues))
			}
			for _, e := range b.Enqueues {
				bodies, entries = bodies+1, entries+len(e.Entries)
			}
			return nil
		})
		equal(s, []any{bodies, entries, err}, messages, 3*messages-1, nil)
	})
	calls, enough := 0, errors.New("enough")
	if err := s.store.Export(func(*store.Batch) error { calls++; return enough }); !errors.Is(err, enough) || calls != 1 {
		s.Fatalf("the export ended with %v after %d calls", err, calls)
	}
}

func testImport(s *subject) {
	other, source, cut := memory.New(), memory.New(), errors.New("cut short")
	NewWorkload(3, 200, 500).Feed(s, 300, other)
	NewWorkload(4, 200, 500).Feed(s, 300, source)
	err := store.Import(s.store, func(emit func(*store.Batch) error) error { return errors.Join(other.Export(emit), cut) })
	s.commit(store.Batch{})
	if !errors.Is(err, cut) {
		s.Fatalf("an import that was cut short returned %v", err)
	}
	s.lasting(func() { equal(s, []error{s.state().Whole()}, store.ErrPartial) })
	if s.reopen == nil {
		return
	}
	equal(s, []error{store.Import(s.store, source.Export), s.state().Whole()}, nil, nil)
	equal(s, []error{store.Import(s.store, other.Export)}, store.ErrNotEmpty)
	s.lasting(func() { Same(s, s.store, source) })
}
