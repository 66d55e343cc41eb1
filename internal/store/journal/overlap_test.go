package journal

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// gate holds up the goroutines that pass it, until it is opened.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

// newGate must be called after the journal is opened, so that the gate opens before the journal is closed.
func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	g.reach()
	<-g.opened
}

// gateOp holds up one kind of change to the files with a prefix.
func gateOp(t *testing.T, d *simulated.Disk, name, prefix string) *gate {
	g := newGate(t)
	d.Before(func(op simulated.Op) error {
		if op.Name == name && strings.HasPrefix(op.Path, "data/"+prefix) {
			g.pass()
		}
		return nil
	})
	return g
}

// slowReads is a disk on which reads of the files with a prefix pass a gate, once there is one.
type slowReads struct {
	disk.FS
	prefix string
	gate   atomic.Pointer[gate]
}

type slowFile struct {
	disk.File
	fs *slowReads
}

func (s *slowReads) Open(path string, flag int) (disk.File, error) {
	f, err := s.FS.Open(path, flag)
	if err != nil || !strings.HasPrefix(path, "data/"+s.prefix) {
		return f, err
	}
	return slowFile{f, s}, nil
}

func (f slowFile) ReadAt(p []byte, offset int64) (int, error) {
	if g := f.fs.gate.Load(); g != nil {
		g.pass()
	}
	return f.File.ReadAt(p, offset)
}

// offer appends a message for queue 1, and returns a channel that its Done closes.
func offer(j *Journal, seq store.Seq, size int) <-chan struct{} {
	done := make(chan struct{})
	j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, size, 1)}, Done: func() { close(done) }})
	return done
}

// roomy has segments in which a batch of overlapBytes leaves room.
func roomy(fs disk.FS) Options { return Options{Dir: "data", FS: fs, FileBytes: 16 * overlapBytes} }

func TestSmallBatchesThatArriveDuringASyncShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, proceed := simulated.New(), make(chan struct{})
		j := open(t, small(d))
		defer close(proceed)
		synctest.Wait()
		countSyncs(d, proceed)
		var last <-chan struct{}
		for seq := range store.Seq(3) {
			last = offer(j, seq+1, 10)
			synctest.Wait()
		}
		for _, want := range []bool{false, true} {
			proceed <- struct{}{}
			synctest.Wait()
			if isClosed(last) != want {
				t.Fatalf("the last batch is confirmed: %v", !want)
			}
		}
	})
}

func TestWriteGoesOutDuringASyncAndWaitsForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, proceed := simulated.New(), make(chan struct{})
		j := open(t, roomy(d))
		defer close(proceed)
		synctest.Wait()
		countSyncs(d, proceed)
		first := offer(j, 1, 10)
		synctest.Wait()
		second := offer(j, 2, overlapBytes)
		synctest.Wait()
		expectEntries(t, open(t, roomy(d.Killed())), 2)
		if isClosed(first) {
			t.Fatal("a batch was confirmed before its sync")
		}
		proceed <- struct{}{}
		synctest.Wait()
		if !isClosed(first) || isClosed(second) {
			t.Fatalf("after the first sync, the first batch is confirmed: %v; the second: %v", isClosed(first), isClosed(second))
		}
		proceed <- struct{}{}
		<-second
	})
}

func TestBatchWrittenDuringAFailedSyncIsNeverConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulated.New()
		j := open(t, roomy(d))
		synctest.Wait()
		g := newGate(t)
		var syncs atomic.Int32
		d.Before(func(op simulated.Op) error {
			if op.Name == "sync" && syncs.Add(1) == 1 {
				g.pass()
				return syscall.EIO
			}
			return nil
		})
		first := offer(j, 1, 10)
		<-g.reached
		second := offer(j, 2, overlapBytes)
		synctest.Wait()
		g.open()
		rest()
		if isClosed(first) || isClosed(second) || !isClosed(j.Failed()) || syncs.Load() != 1 {
			t.Fatalf("confirmed: %v, %v; failed: %v; syncs: %d", isClosed(first), isClosed(second), isClosed(j.Failed()), syncs.Load())
		}
	})
}

// This runs on the real clock, because synctest does not count a goroutine that waits for a mutex as blocked.
func TestBlockedIndexReadDoesNotHoldUpAConfirm(t *testing.T) {
	fs := &slowReads{FS: simulated.New(), prefix: index.FilePrefix}
	j := open(t, small(fs))
	send(t, j, 1, 10, 1, 2)
	check(t, j.Close())
	j = open(t, small(fs))
	var reader sync.WaitGroup
	defer reader.Wait()
	g := newGate(t)
	defer g.open()
	fs.gate.Store(g)
	reader.Go(func() {
		if entries, err := j.Scan(2, 0, 0, 10); len(entries) != 1 {
			t.Errorf("the scan gave %v, %v", entries, err)
		}
	})
	<-g.reached
	j.Append(new(settle(1, 1))) // applying it needs a page from the disk too
	select {
	case <-offer(j, 2, 10):
	case <-time.After(time.Minute):
		t.Fatal("the confirm waits for the read")
	}
	g.open()
	expectEntries(t, j, 2)
}

func TestBlockedCheckpointDoesNotHoldUpConfirmsOrReads(t *testing.T) {
	for _, prefix := range []string{index.FilePrefix, checkpointNames[0]} {
		synctest.Test(t, func(t *testing.T) {
			d := simulated.New()
			j := open(t, small(d))
			synctest.Wait()
			g := gateOp(t, d, "sync", prefix)
			var seq store.Seq
			for ; !isClosed(g.reached); synctest.Wait() {
				seq++
				send(t, j, seq, bodyBytes, 1)
			}
			// These change pages that the checkpoint is saving, and go on into new segments.
			for i := range store.Seq(100) {
				storetest.Commit(t, j, settle(1, i+1))
				send(t, j, seq+i+1, bodyBytes, 1)
			}
			want := contents(t, j)
			g.open()
			synctest.Wait()
			crashed := open(t, small(d.Crashed(rand.New(rand.NewPCG(1, 1)))))
			if diff := contents(t, j).Diff(want) + contents(t, crashed).Diff(want); diff != "" || len(want.Entries) != int(seq) {
				t.Fatalf("%d of %d entries are left: %s", len(want.Entries), seq, diff)
			}
		})
	}
}

func TestWriterWaitsForACheckpointThatIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulated.New()
		j := open(t, small(d))
		synctest.Wait()
		g := gateOp(t, d, "sync", checkpointNames[0])
		limit := 2 * j.options.checkpointBytes()
		for seq := store.Seq(1); int64(seq-1)*bodyBytes <= limit; seq++ {
			done := offer(j, seq, bodyBytes)
			synctest.Wait()
			if !isClosed(done) {
				g.open()
				<-done
				return
			}
		}
		t.Fatalf("a restart would have to replay more than %d bytes", limit)
	})
}

// Each change is confirmed while compaction reads the message of an entry that it changes, and must outlast the move.
func TestBlockedCompactionNeitherHoldsUpNorUndoesAChange(t *testing.T) {
	const tx = 9
	stagedSettle := store.Batch{Stage: tx, Settles: settle(1, 1).Settles}
	stagedEnqueue := store.Batch{Stage: tx, Enqueues: []store.Enqueue{storetest.Enqueue(1, 10, 3)}}
	commit := store.Batch{Outcome: &store.Outcome{Tx: tx, Commit: true, Bases: []store.Base{{Queue: 3, Seq: 50}}}}
	for name, c := range map[string]struct{ before, during []store.Batch }{
		"settle":         {during: []store.Batch{settle(1, 1)}},
		"update":         {during: []store.Batch{{Updates: []store.Update{{Queue: 1, Seq: 1, Attempts: store.Attempts{Failures: 3}}}}}},
		"purge":          {during: []store.Batch{{Purges: []store.Purge{{Queue: 1, Last: math.MaxUint64}}}}},
		"transaction":    {during: []store.Batch{stagedSettle, commit}},
		"staged settle":  {before: []store.Batch{stagedSettle}, during: []store.Batch{commit}},
		"staged enqueue": {before: []store.Batch{stagedEnqueue}, during: []store.Batch{commit}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, model := simulated.New(), memory.New()
				fs := &slowReads{FS: d, prefix: fileName(segmentPrefix, 1)}
				j := open(t, small(fs))
				both := func(batches ...store.Batch) {
					for _, b := range batches {
						storetest.Commit(t, j, b)
						storetest.Commit(t, model, b)
					}
				}
				g := newGate(t)
				fs.gate.Store(g)
				both(c.before...)
				// Queue 1 keeps the least in the first segment, so compaction starts there.
				for seq := store.Seq(1); seq <= 8; seq++ {
					both(store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, 100*int(seq), 1, 4)}})
					both(store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, minFileBytes, 2)}}, settle(2, seq))
					rest()
					if isClosed(g.reached) {
						break
					}
				}
				if !isClosed(g.reached) {
					t.Fatal("compaction did not start")
				}
				both(c.during...)
				g.open()
				for seq := store.Seq(20); seq < 28; seq++ { // enough waste for another pass
					both(store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, 2000, 4)}})
					both(store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, minFileBytes, 2)}}, settle(2, seq))
				}
				rest()
				storetest.Same(t, j, model)
				storetest.Same(t, open(t, small(d.Killed())), model)
				if open, err := j.Aborts(); len(open) > 0 || err != nil {
					t.Errorf("%d transactions are open again: %v", len(open), err)
				}
				if paths := fmt.Sprint(files(t, small(d), segmentPrefix)); strings.Contains(paths, fs.prefix) {
					t.Errorf("the first segment is still among %s", paths)
				}
			})
		})
	}
}
