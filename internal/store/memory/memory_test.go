package memory_test

import (
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) (store.Store, func() store.Store) {
		s := memory.New()
		return s, func() store.Store {
			s = storetest.Restarted(s)
			return s
		}
	})
}

func TestRestartedStoreIsSeparateAndNeitherNeedsClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := memory.New()
		storetest.Commit(t, first, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(1, 1, 1)}})
		second := storetest.Restarted(first)
		storetest.Commit(t, first, store.Batch{Settles: []store.Settle{{Queue: 1, Seqs: []store.Seq{1}}}})
		if entries, _ := second.Scan(1, 0, 0, 10); len(entries) != 1 || entries[0].Seq != 1 {
			t.Fatalf("the copy holds %v", entries)
		}
	})
}
