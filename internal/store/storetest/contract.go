package storetest

import (
	"reflect"
	"testing"

	"github.com/pabal-mq/pabal/internal/store"
)

// Factory makes an empty store, and a function that opens it again each time it has been closed.
type Factory func(t *testing.T) (s store.Store, reopen func() store.Store)

// Run tests the promises of store.Store. Those about restarts are left out if the factory gives no reopen.
func Run(t *testing.T, factory Factory) {
	for _, c := range []struct {
		name string
		test func(*subject)
	}{
		{"an empty store has nothing", testEmpty},
		{"definitions keep the order of their last put", testDefinitions},
		{"a message comes back whole", testMessage},
		{"lanes are scanned in order", testScan},
		{"timed entries are scanned in order", testTimed},
		{"records apply in the order of the fields", testRecordOrder},
		{"records that name nothing do nothing", testAbsent},
		{"a purge takes its range", testPurge},
		{"a transaction is hidden until it commits", testCommit},
		{"an abort leaves nothing", testAbort},
		{"only a prepared transaction outlives a restart", testPrepared},
		{"Done is called in order", testDoneOrder},
		{"Close keeps what was appended, and drops the rest", testClose},
		{"readers see whole batches", testConcurrent},
		{"a random workload gives what the model does", testModel},
		{"an export is of one moment, while writing goes on", testExport},
		{"an export holds a fan-out once, and stops when told", testExportFanOut},
		{"an import gives what was exported, and never overwrites", testImport},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &subject{T: t}
			s.store, s.reopen = factory(t)
			defer s.close()
			c.test(s)
		})
	}
}

// subject is a store under test.
type subject struct {
	*testing.T
	store  store.Store
	reopen func() store.Store
}

func (s *subject) commit(b store.Batch) {
	s.Helper()
	Commit(s, s.store, b)
}

func (s *subject) close() {
	s.Helper()
	if err := s.store.Close(); err != nil {
		s.Fatal(err)
	}
}

// restart reports whether the store is one that can be restarted.
func (s *subject) restart() bool {
	s.Helper()
	if s.reopen != nil {
		s.close()
		s.store = s.reopen()
	}
	return s.reopen != nil
}

// lasting runs a check now, and again after a restart.
func (s *subject) lasting(check func()) {
	check()
	if s.restart() {
		check()
	}
}

func (s *subject) state() *store.State { return must(s.store.State())(s) }

func (s *subject) scan(queue store.QueueID, lane store.Lane, after store.Seq, limit int) []store.Seq {
	return seqs(must(s.store.Scan(queue, lane, after, limit))(s))
}

func seqs(entries []store.Entry) (all []store.Seq) {
	for _, e := range entries {
		all = append(all, e.Seq)
	}
	return all
}

func equal[T any](s *subject, got []T, want ...T) {
	s.Helper()
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		s.Fatalf("got %+v, want %+v", got, want)
	}
}

// enqueues returns the records that put a message of ten bytes in lane 0 of a queue for each sequence.
func enqueues(queue store.QueueID, seqs ...store.Seq) (all []store.Enqueue) {
	for _, seq := range seqs {
		all = append(all, Enqueue(seq, 10, queue))
	}
	return all
}

func settles(queue store.QueueID, seqs ...store.Seq) []store.Settle {
	return []store.Settle{{Queue: queue, Seqs: seqs}}
}
