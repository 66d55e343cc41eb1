package storetest

import (
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// Restarted returns a new memory store with what a restart of another would keep: all but the transactions that are
// not prepared. The other may be open or closed, and stays as it is.
func Restarted(old *memory.Store) *memory.Store {
	s, unprepared := memory.New(), map[store.TxID]bool{}
	var prepared []store.TxID
	_ = old.Export(func(b *store.Batch) error { // a memory store fails only if this function does
		if b.Stage != 0 {
			unprepared[b.Stage] = true
		}
		if b.Prepare != nil {
			prepared = append(prepared, b.Prepare.Tx)
		}
		s.Append(b)
		return nil
	})
	for _, tx := range prepared {
		delete(unprepared, tx)
	}
	for tx := range unprepared {
		s.Append(&store.Batch{Outcome: &store.Outcome{Tx: tx}})
	}
	return s
}
