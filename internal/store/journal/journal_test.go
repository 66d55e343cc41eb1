package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// small returns options under which a few hundred kilobytes take every path.
func small(fs disk.FS) Options { return Options{Dir: "data", FS: fs, FileBytes: minFileBytes} }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a journal that is closed at the end of the test, if not before.
func open(t testing.TB, o Options) *Journal {
	t.Helper()
	j, err := Open(o)
	check(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func contents(t testing.TB, s store.Store) *storetest.Contents {
	t.Helper()
	c, err := storetest.Read(s)
	check(t, err)
	return c
}

func send(t testing.TB, j *Journal, seq store.Seq, size int, queues ...store.QueueID) {
	t.Helper()
	storetest.Commit(t, j, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, size, queues...)}})
}

func settle(queue store.QueueID, seqs ...store.Seq) store.Batch {
	return store.Batch{Settles: []store.Settle{{Queue: queue, Seqs: seqs}}}
}

func files(t testing.TB, o Options, prefix string) (paths []string) {
	t.Helper()
	names, err := o.FS.List(o.Dir)
	check(t, err)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			paths = append(paths, o.path(name))
		}
	}
	return paths
}

// rest lets a journal under synctest finish its upkeep.
func rest() {
	time.Sleep(5 * tickInterval)
	synctest.Wait()
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("the error is %q; want one line with %q", err, part)
		}
	}
}

func TestContract(t *testing.T) {
	run := func(name string, options func(*testing.T) Options) {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) (store.Store, func() store.Store) {
				o := options(t)
				if o.Volatile {
					return open(t, o), nil
				}
				return open(t, o), func() store.Store { return open(t, o) }
			})
		})
	}
	run("defaults", func(t *testing.T) Options { return Options{Dir: filepath.Join(t.TempDir(), "new", "data")} })
	run("small files", func(*testing.T) Options { return small(simulated.New()) })
	run("volatile", func(t *testing.T) Options { return Options{Dir: t.TempDir(), FileBytes: minFileBytes, Volatile: true} })
}

func TestLockedDirectoryIsRefused(t *testing.T) {
	o := Options{Dir: t.TempDir(), FileBytes: minFileBytes}
	first := open(t, o)
	_, err := Open(o)
	expectError(t, err, o.Dir, "locked by another process", "stop the broker")
	_, err = Repair(o)
	expectError(t, err, "locked by another process")
	check(t, first.Close())
	open(t, o)
}

func TestBadOptionsAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	for want, o := range map[string]Options{
		"needs a directory":             {},
		"cannot use the data directory": {Dir: file},
		"from 64 KiB to 1 GiB":          {Dir: file, FileBytes: 100},
		"initial file count is -1":      {Dir: file, InitialFiles: -1},
		"choose 4 or more":              {Dir: file, MaxFiles: 3},
		"above its maximum":             {Dir: file, InitialFiles: 6, MaxFiles: 5},
	} {
		_, err := Open(o)
		expectError(t, err, want)
	}
}

func TestFileSizeMayChangeBetweenStarts(t *testing.T) {
	o := small(simulated.New())
	var seq store.Seq
	for _, fileBytes := range []int64{1 << 20, minFileBytes, 1 << 18} {
		o.FileBytes = fileBytes
		j := open(t, o)
		for range 40 {
			seq++
			send(t, j, seq, 8000, 1)
		}
		check(t, j.Close())
	}
	if got := contents(t, open(t, o)).Messages; len(got) != int(seq) {
		t.Fatalf("%d of %d messages are left", len(got), seq)
	}
}

// countSyncs counts the syncs of a disk, and holds each until gate is closed.
func countSyncs(d *simulated.Disk, gate <-chan struct{}) *atomic.Int32 {
	var syncs atomic.Int32
	d.Before(func(op simulated.Op) error {
		if strings.HasPrefix(op.Name, "sync") {
			syncs.Add(1)
			<-gate
		}
		return nil
	})
	return &syncs
}

func TestBatchesThatArriveDuringASyncShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, gate := simulated.New(), make(chan struct{})
		j := open(t, small(d))
		synctest.Wait()
		syncs := countSyncs(d, gate)
		j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(1, 10, 1)}})
		synctest.Wait()
		if syncs.Load() != 0 {
			t.Error("a batch without Done caused a sync")
		}
		var done atomic.Int32
		for seq := range store.Seq(50) {
			j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq+2, 10, 1)}, Done: func() { done.Add(1) }})
			synctest.Wait()
		}
		if done.Load() != 0 {
			t.Error("Done was called before the sync returned")
		}
		close(gate)
		synctest.Wait()
		if done.Load() != 50 || syncs.Load() != 2 {
			t.Errorf("%d batches were answered after %d syncs; want 50 after 2", done.Load(), syncs.Load())
		}
	})
}

func TestSharedMessageIsWrittenOnce(t *testing.T) {
	o := small(simulated.New())
	j := open(t, o)
	send(t, j, 77, 4, 1, 2, 3)
	data, err := disk.ReadFile(o.FS, o.numbered(segmentPrefix, 1))
	check(t, err)
	if n := bytes.Count(data, []byte("<77>")); n != 1 {
		t.Fatalf("the body is in the log %d times", n)
	}
}

func TestVolatileJournalIsLazyUnsyncedAndForgetful(t *testing.T) {
	d, gate := simulated.New(), make(chan struct{})
	close(gate)
	syncs := countSyncs(d, gate)
	o := small(d)
	o.Volatile = true
	j := open(t, o)
	if _, err := d.List(filepath.Join(o.Dir, volatileDir)); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the directory exists before it is used: %v", err)
	}
	for seq := range store.Seq(100) {
		send(t, j, seq+1, 8000, 1)
	}
	killed := d.Killed()
	check(t, j.Close())
	if syncs.Load() != 0 || d.Used() != 0 {
		t.Errorf("it made %d syncs and left %d bytes", syncs.Load(), d.Used())
	}
	o.FS = killed
	if got := contents(t, open(t, o)).Entries; len(got) != 0 || killed.Used() != 0 {
		t.Errorf("after a kill, %d entries and %d bytes are left", len(got), killed.Used())
	}
}
