package journal

import (
	"errors"
	"fmt"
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
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// history is a seeded workload, and how much of it a journal has confirmed.
type history struct {
	batches   []*store.Batch
	confirmed atomic.Int64
}

func newHistory(seed uint64, batches int) *history {
	h, workload := &history{}, storetest.NewWorkload(seed, 1200, 30)
	for range batches {
		h.batches = append(h.batches, workload.Next())
	}
	return h
}

// play appends the batches, a few at a time and most with Done, and now and then lets a tick pass.
func (h *history) play(j *Journal, random *rand.Rand) {
	for i, b := range h.batches {
		b := *b
		if random.IntN(4) > 0 {
			b.Done = func() { h.confirmed.Store(int64(i + 1)) }
		}
		j.Append(&b)
		if random.IntN(2) == 0 {
			synctest.Wait()
		}
		if random.IntN(40) == 0 {
			time.Sleep(tickInterval)
		}
	}
	synctest.Wait()
}

// verify says how a disk fails to recover as exactly some first batches, with all among them that were
// confirmed before the disk was copied.
func (h *history) verify(fs disk.FS, confirmed int64) error {
	j, err := Open(small(fs))
	if err != nil {
		return err
	}
	got, err := storetest.Read(j)
	if err = errors.Join(err, j.Close()); err != nil {
		return err
	}
	model, n := memory.New(), max(got.Progress(), int(confirmed))
	for _, b := range h.batches[:n] {
		model.Append(b)
	}
	for ; ; n++ {
		want, err := storetest.Read(storetest.Restarted(model))
		diff := got.Diff(want)
		if err != nil || diff == "" {
			return err
		}
		if n == len(h.batches) || h.batches[n].Stage == 0 {
			return fmt.Errorf("%d batches were confirmed and %d recovered: %s", confirmed, got.Progress(), diff)
		}
		model.Append(h.batches[n])
	}
}

// beforeEach sets a disk's hook, and lets one goroutine at a time into it.
func beforeEach(d *simulated.Disk, hook func(simulated.Op) error) {
	var mu sync.Mutex
	d.Before(func(op simulated.Op) error {
		mu.Lock()
		defer mu.Unlock()
		return hook(op)
	})
}

// crashAtEveryWrite cuts the power before each change that a workload makes to the disk. It returns the first
// recovery that is wrong, and how often each kind of change was made.
func crashAtEveryWrite(t *testing.T, seed uint64, batches int, wrap func(disk.FS) disk.FS) (ops map[string]int, wrong error) {
	d, h, crashes := simulated.New(), newHistory(seed, batches), rand.New(rand.NewPCG(seed, 1))
	ops = map[string]int{}
	beforeEach(d, func(op simulated.Op) error {
		kind, _, _ := strings.Cut(op.Path, "-")
		ops[op.Name+" "+kind]++
		if wrong == nil {
			confirmed := h.confirmed.Load()
			if err := h.verify(d.Crashed(crashes), confirmed); err != nil {
				wrong = fmt.Errorf("seed %d, crash before %v: %w", seed, op, err)
			}
		}
		return nil
	})
	j := open(t, small(wrap(d)))
	h.play(j, rand.New(rand.NewPCG(seed, 2)))
	check(t, j.Close())
	return ops, wrong
}

func unchanged(fs disk.FS) disk.FS { return fs }

func TestPowerCutAtEveryWriteLosesNothingConfirmed(t *testing.T) {
	for seed := range uint64(crashSeeds) {
		synctest.Test(t, func(t *testing.T) {
			ops, wrong := crashAtEveryWrite(t, seed, 300, unchanged)
			check(t, wrong)
			for _, op := range []string{"rename data/log", "rename data/spare", "rename data/checkpoint", "remove data/index"} {
				if ops[op] == 0 {
					t.Errorf("the workload made no %q, only %v", op, ops)
				}
			}
		})
	}
}

func TestPowerCutTestNoticesMissingSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, wrong := crashAtEveryWrite(t, 0, 20, disk.Unsynced); wrong == nil {
			t.Fatal("a journal that never syncs passed")
		}
	})
}

// A restart must not rely on what it finds being durable, nor on getting through its own writes.
func TestPowerCutDuringRecoveryLosesNothingConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, h, crashes := simulated.New(), newHistory(7, 200), rand.New(rand.NewPCG(7, 1))
		beforeEach(d, func(op simulated.Op) error {
			if crashes.IntN(12) > 0 || t.Failed() {
				return nil
			}
			confirmed := h.confirmed.Load()
			stopped := []*simulated.Disk{d.Killed(), d.Crashed(crashes)}[crashes.IntN(2)]
			beforeEach(stopped, func(again simulated.Op) error {
				if err := h.verify(stopped.Crashed(crashes), confirmed); err != nil {
					t.Errorf("stop before %v, crash before %v: %v", op, again, err)
				}
				return nil
			})
			if err := h.verify(stopped, confirmed); err != nil {
				t.Errorf("stop before %v: %v", op, err)
			}
			return nil
		})
		h.play(open(t, small(d)), rand.New(rand.NewPCG(7, 2)))
	})
}

func TestAnyFailingCallStopsTheJournalAndLosesNothingConfirmed(t *testing.T) {
	for nth, reached := int64(1), true; reached; nth += failureStride {
		synctest.Test(t, func(t *testing.T) {
			d, h := simulated.New(), newHistory(3, 130)
			var calls atomic.Int64
			var failed atomic.Pointer[simulated.Op]
			d.Before(func(op simulated.Op) error {
				if calls.Add(1) == nth {
					time.Sleep(time.Nanosecond) // the other goroutines come to rest, so any later call is begun after the failure
					failed.Store(&op)
					return syscall.EIO
				}
				if failed.Load() != nil && op.Name != "remove" {
					t.Errorf("%v follows the failed %v", op, failed.Load())
				}
				return nil
			})
			j, err := Open(small(d))
			if err == nil {
				h.play(j, rand.New(rand.NewPCG(3, 2)))
				time.Sleep(time.Millisecond)
				if failed.Load() != nil && !isClosed(j.Failed()) {
					t.Errorf("the journal goes on after the failed %v", failed.Load())
				}
				err = j.Close()
			}
			reached = failed.Load() != nil
			if reached != errors.Is(err, syscall.EIO) {
				t.Fatalf("call %d of %d, %v, failed, and the journal says: %v", nth, calls.Load(), failed.Load(), err)
			}
			check(t, h.verify(d.Crashed(rand.New(rand.NewPCG(uint64(nth), 1))), h.confirmed.Load()))
		})
	}
}

func TestSyncThatFailsForLackOfSpaceIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, syncs := simulated.New(), 0
		j := open(t, small(d))
		synctest.Wait()
		d.Before(func(op simulated.Op) error {
			if op.Name != "sync" {
				return nil
			}
			syncs++
			return disk.ErrNoSpace
		})
		for seq := range store.Seq(3) { // the third needs a new segment, and so a sync of the first
			j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq+1, minFileBytes/2, 1)}})
		}
		j.Append(&store.Batch{Done: func() { t.Error("Done was called") }})
		rest()
		if err := j.Close(); syncs != 1 || !errors.Is(err, errUnknownOutcome) {
			t.Fatalf("after %d syncs the journal says: %v", syncs, err)
		}
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
