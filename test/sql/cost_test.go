//go:build interop

package sql_test

import (
	"fmt"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/storetest"
	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/sql/database"
)

// testCost counts the pages that the server touches for some work in a deep queue, while its statistics say that
// the tables are all but empty. A statement that reads the whole lane, or a whole index, takes many times as many.
func testCost(t *testing.T, db *database.Server) {
	for _, analyzed := range []store.Seq{0, 1, 300} {
		const depth, steps = 30_000, 100
		allowance := map[string]int{"postgres": 150, "mysql": 600}[db.Kind] // twice what it takes
		name := db.NewName()
		s := own(t, options(db, name))
		if db.Kind == "postgres" {
			db.Exec(fmt.Sprintf("ALTER TABLE %[1]s_SMSG SET (autovacuum_enabled = off); ALTER TABLE %[1]s_MESG SET (autovacuum_enabled = off)", name))
		}
		fill(t, s, 1, analyzed)
		db.Exec(fmt.Sprintf(db.Pick("VACUUM ANALYZE", "ANALYZE TABLE")+" %[1]s_SMSG, %[1]s_MESG", name))
		fill(t, s, analyzed+1, depth)
		check(t, s.Close())

		before := pagesTouched(t, db, name)
		s = own(t, options(db, name))
		for step := range store.Seq(steps) {
			work(t, s, depth/2+10*step)
		}
		check(t, s.Close())
		pages := (pagesTouched(t, db, name) - before) / steps
		if t.Logf("analyzed at %d rows: %d pages a step", analyzed, pages); pages > allowance {
			t.Errorf("that is more than %d", allowance)
		}
	}
}

func fill(t *testing.T, s store.Store, first, last store.Seq) {
	var b store.Batch
	for seq := first; seq <= last; seq++ {
		e := storetest.Enqueue(seq, 10, 1)
		e.Entries[0].At = message.Time(1)
		b.Enqueues = append(b.Enqueues, e)
	}
	storetest.Commit(t, s, b)
}

// work runs each kind of statement on two entries after a sequence.
func work(t *testing.T, s store.Store, after store.Seq) {
	entries := must(s.Scan(1, 0, after, 2))(t)
	must(s.ScanTimed(1, entries[0], 2))(t)
	must(s.Load(1, entries))(t)
	storetest.Commit(t, s, store.Batch{
		Updates: []store.Update{{Queue: 1, Seq: after + 1, Attempts: store.Attempts{Failures: 1}}},
		Settles: []store.Settle{{Queue: 1, Seqs: []store.Seq{after + 2, after / 10}}},
		Purges:  []store.Purge{{Queue: 1, First: after + 3, Last: after + 4}},
	})
}

func pagesTouched(t *testing.T, db *database.Server, name string) (pages int) {
	if db.Kind == "postgres" { // a session reports its counts when it ends
		harness.Eventually(t, "the sessions to end", func() bool { return db.Count("pg_stat_activity WHERE usename = 'pabal'") == 0 })
	}
	check(t, db.Admin.QueryRow(db.Pick(
		"SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit) FROM pg_statio_user_tables WHERE relname ILIKE '"+name+`\_%'`,
		"SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'INNODB_BUFFER_POOL_READ_REQUESTS'",
	)).Scan(&pages))
	return pages
}
