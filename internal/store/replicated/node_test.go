package replicated

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// scenario runs a test under fake time, with three hosts that are not started.
func scenario(t *testing.T, test func(t *testing.T, all *cluster, a, b, c *host)) {
	synctest.Test(t, func(t *testing.T) {
		all := newCluster(t, 3)
		test(t, all, all.hosts[0], all.hosts[1], all.hosts[2])
	})
}

// send stores messages of a kilobyte in queue 1, each in a batch of its own.
func send(t *testing.T, s store.Store, first, last store.Seq) {
	t.Helper()
	for seq := first; seq <= last; seq++ {
		storetest.Commit(t, s, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, 1024, 1)}})
	}
}

func (h *host) fill(first, last store.Seq) {
	h.t.Helper()
	s := h.takeOver()
	send(h.t, s, first, last)
	must(h.t, s.Close())
}

func expectMessages(t *testing.T, s store.Store, count int) {
	t.Helper()
	contents, err := storetest.Read(s)
	must(t, errors.Join(err, s.Close()))
	if len(contents.Messages) != count || slices.Contains(contents.Messages, nil) {
		t.Fatalf("the store has %d messages, want %d", len(contents.Messages), count)
	}
}

func (h *host) id() uint64 {
	v, _ := h.look()
	return v.info.ID
}

func TestWithoutAMajorityNothingIsConfirmedAndTheNodeSaysWhy(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
		all.startAll()
		s := a.takeOver()
		b.kill()
		send(t, s, 1, 1)
		c.kill()
		s.Append(&store.Batch{Done: func() { t.Error("a minority has confirmed a batch") }})
		time.Sleep(DefaultTimeout)
		if s.Held() {
			t.Error("the leadership is held a timeout after the last answer")
		}
		if err := s.Close(); !errors.Is(err, errNoMajority) {
			t.Errorf("the leadership ended with %v", err)
		}
		a.expectProblem("majority (2 of 3)", "b:1: connection refused", "c:1: connection refused")
		time.Sleep(2 * DefaultTimeout)
		began := time.Now()
		if _, err := a.DialLeader(t.Context()); err == nil || !strings.Contains(err.Error(), "majority") || time.Since(began) > 0 {
			t.Errorf("a client got %v after %v", err, time.Since(began))
		}
		b.start()
		expectMessages(t, all.settle().acquire(), 1)
	})
}

func TestALeaderIsReplacedInTwoSecondsAndItsTunnelsEnd(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, _ *host) {
		all.startAll()
		a.takeOver()
		conn, err := b.DialLeader(t.Context())
		must(t, err)
		defer conn.Close()
		synctest.Wait()
		began := time.Now()
		a.cutPower(rand.New(nothingSurvives{}))
		if text, _ := io.ReadAll(conn); string(text) != a.address {
			t.Errorf("the tunnel led to %q", text)
		}
		// Under fake time the nodes tick together, so they split their votes far more often than real ones.
		all.settle()
		if time.Since(began) > 2*time.Second && b.Status().Term == 3 {
			t.Errorf("one election took %v", time.Since(began))
		}
	})
}

func TestALeaderLetsGoOfTheClientsOfASilentFollower(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
		all.startAll()
		a.takeOver()
		for _, h := range []*host{b, c} {
			conn, err := h.DialLeader(t.Context())
			must(t, err)
			defer conn.Close()
		}
		time.Sleep(time.Minute)
		before := a.tunnels.Load()
		c.isolate(true)
		time.Sleep(2 * time.Second)
		if before != 2 || a.tunnels.Load() != 1 {
			t.Errorf("the leader had %d tunnels, and has %d", before, a.tunnels.Load())
		}
	})
}

func TestACleanStopHandsOverWithoutATimeout(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, _ *host) {
		all.startAll()
		a.fill(1, 3)
		began := time.Now()
		a.stop()
		leader := all.settle()
		if time.Since(began) > DefaultTimeout/2 {
			t.Errorf("the others took %v to go on", time.Since(began))
		}
		expectMessages(t, leader.acquire(), 3)
	})
}

func TestANodeCatchesUpFromTheLogOrFromACopy(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, c *host) {
		all.startAll().settle()
		id, copies := c.id(), strings.Count(all.log.String(), "fetching a copy")
		for i, missed := range [][2]store.Seq{{1, 100}, {101, 1000}} {
			c.kill()
			time.Sleep(time.Minute)
			a.fill(missed[0], missed[1])
			time.Sleep(time.Second)
			if lag := a.Status().Members[2]; lag.InContact || lag.LagEntries < 100 || lag.LagBytes < 100<<10 || lag.Problem == "" {
				t.Errorf("the leader shows the node that is down as %+v", lag)
			}
			c.start()
			expectMessages(t, c.takeOver(), int(missed[1]))
			if n := strings.Count(all.log.String(), "fetching a copy") - copies; n != i || c.id() != id {
				t.Errorf("after it missed %v the node has fetched %d copies, and its id %d is %d", missed, n, id, c.id())
			}
		}
	})
}

// The node's disk is so slow that the leader's log would be trimmed many times over while it fetches.
func TestALeaderGoesOnWhileASlowNodeFetchesOneCopy(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, c *host) {
		all.startAll()
		s := a.takeOver()
		c.kill()
		send(t, s, 1, 3000)
		time.Sleep(time.Minute)
		copies := strings.Count(all.log.String(), "fetching a copy")
		c.disk.Before(func(op simulated.Op) error {
			if op.Name == "sync" && strings.Contains(op.Path, incomingDir+"/log") {
				time.Sleep(time.Second)
			}
			return nil
		})
		c.start()
		c.expectProblem("fetching a copy")
		began := time.Now()
		for round := range store.Seq(4) {
			send(t, s, 3001+500*round, 3500+500*round)
			time.Sleep(time.Second)
		}
		if took := time.Since(began); took > 4*time.Second || c.Status().Problem == "" {
			t.Errorf("the sends took %v, and the node shows %+v", took, c.Status())
		}
		must(t, s.Close())
		expectMessages(t, c.takeOver(), 5000)
		if n := strings.Count(all.log.String(), "fetching a copy") - copies; n != 1 {
			t.Errorf("the node has fetched %d copies", n)
		}
	})
}

// Only a and c have the message. If c voted, b could be elected without it.
func TestANodeThatLostItsFilesHasNoVoteUntilItIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *host){
		"an empty disk":    func(_ *testing.T, h *host) { h.disk = simulated.New() },
		"no identity":      func(t *testing.T, h *host) { must(t, h.disk.Remove(dataDir+"/"+identityName)) },
		"no log":           func(t *testing.T, h *host) { must(t, journal.Remove(directory{h.journal()}.under(logDir))) },
		"no journal":       func(t *testing.T, h *host) { must(t, journal.Remove(h.journal())) },
		"a damaged entry":  func(t *testing.T, h *host) { h.rot(t, dataDir+"/"+logDir, "<1>") },
		"a damaged record": func(t *testing.T, h *host) { h.rot(t, dataDir, `"step"`) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
				all.startAll()
				s, id := a.takeOver(), c.id()
				b.kill()
				send(t, s, 1, 1)
				c.kill()
				a.kill()
				harm(t, c)
				b.start()
				c.start()
				time.Sleep(20 * time.Second)
				b.expectProblem("no leader")
				c.expectProblem("waits for")
				a.start()
				expectMessages(t, c.takeOver(), 1)
				if c.id() == id {
					t.Errorf("the node has its old id, %d", id)
				}
			})
		})
	}
}

// rot changes a text wherever the files of a directory have it.
func (h *host) rot(t *testing.T, dir, text string) {
	names, _ := h.disk.List(dir)
	found := false
	for _, name := range names {
		data, err := disk.ReadFile(h.disk, dir+"/"+name)
		must(t, err)
		if at := strings.Index(string(data), text); at >= 0 {
			f, _ := h.disk.Open(dir+"/"+name, os.O_RDWR)
			_, err = f.WriteAt([]byte("?"), int64(at))
			must(t, err)
			found = true
		}
	}
	if !found {
		t.Fatalf("no file in %s has %q", dir, text)
	}
}

func TestALeaderThatMeetsDamageLeavesTheMessageToAnother(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, _ *host) {
		all.startAll()
		s := a.takeOver()
		send(t, s, 1, 2)
		synctest.Wait()
		a.rot(t, dataDir, "<2>")
		if _, err := s.Load(1, []store.Entry{{Seq: 2}}); err == nil || errors.Is(err, store.ErrDamaged) || s.Held() {
			t.Errorf("the broker got %v, and would drop the message", err)
		}
		s.Append(&store.Batch{Settles: []store.Settle{{Queue: 1, Seqs: []store.Seq{2}}}})
		a.expectLog("gives up its vote", "fails its checksum")
		expectMessages(t, a.takeOver(), 2)
		if kept, _ := journal.Exists(directory{a.journal()}.under(replacedDir)); !kept {
			t.Error("the damaged journal was not set aside")
		}
	})
}

func TestAnOldCopyOfANodeIsNoticedByItsLeader(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, c *host) {
		all.startAll()
		s := a.takeOver()
		old := c.disk.Killed()
		send(t, s, 1, 5)
		synctest.Wait()
		c.kill()
		c.disk = old
		c.start()
		c.expectLog("gives up its vote", "old copy")
		must(t, s.Close())
		expectMessages(t, c.takeOver(), 5)
	})
}

// Each run loses its power one operation later than the one before, so every step of the swap is interrupted.
func TestAPowerCutAtAnyPointOfARebuildIsSurvived(t *testing.T) {
	for _, wiped := range []bool{false, true} {
		scenario(t, func(t *testing.T, all *cluster, a, _, c *host) {
			all.startAll().settle()
			c.kill()
			time.Sleep(time.Minute)
			s := a.takeOver()
			for seq := range store.Seq(700) {
				storetest.Commit(t, s, store.Batch{
					Enqueues: []store.Enqueue{storetest.Enqueue(seq+1, 10, 1)}, Purges: []store.Purge{{Queue: 1, First: 4, Last: seq + 1}},
				})
			}
			time.Sleep(time.Second)
			if wiped {
				c.rot(t, dataDir, `"step"`)
			}
			before, random := c.disk, rand.New(rand.NewPCG(1, 1))
			for ops, reached := int64(1), true; reached; ops++ {
				c.kill()
				time.Sleep(time.Second)
				c.disk = before.Killed()
				if !wiped {
					a.forget(s)
					s = a.takeOver()
				}
				reached = c.startWithFuse(ops, random)
				c.kill()
				c.start()
				all.settle()
				if state, err := c.state(); err != nil || len(state.Lanes) != 1 || state.Lanes[0].Count != 3 {
					t.Fatalf("after a cut at operation %d the node has %+v, %v", ops, state, err)
				}
			}
		})
	}
}

// forget gives the cluster a new term, whose leader does not know how far the others once were.
func (h *host) forget(s store.Store) {
	must(h.t, s.Close())
	must(h.t, h.hosts[1].takeOver().Close())
}

func (h *host) state() (*store.State, error) {
	r, err := h.currentReplica()
	if err != nil {
		return nil, err
	}
	return r.machine.State()
}

// startWithFuse reports whether the node has lost its power before it became a member.
func (h *host) startWithFuse(ops int64, random *rand.Rand) bool {
	h.isolate(true)
	h.start()
	synctest.Wait()
	r, left := h.run, &atomic.Int64{}
	left.Store(ops)
	r.disk.Before(func(simulated.Op) error {
		if left.Add(-1) == 0 {
			r.die(random)
		}
		return nil
	})
	h.isolate(false)
	h.eventually("the cut", func() bool { return r.crashed.Load() || h.ready() != nil })
	return r.crashed.Load()
}

func TestALeaderWhoseDiskHangsHandsOver(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, _ *host) {
		all.startAll()
		s := a.takeOver()
		hung := make(chan struct{})
		defer close(hung)
		a.disk.Before(func(op simulated.Op) error {
			if op.Name == "sync" && strings.Contains(op.Path, logDir+"/log") {
				<-hung
			}
			return nil
		})
		if err := s.Close(); err == nil || !strings.Contains(err.Error(), "disk") {
			t.Errorf("the leadership ended with %v", err)
		}
		all.eventually("another leader", func() bool { return b.Status().Problem == "" && b.Status().Leader != a.address })
	})
}

func TestAFailedSyncStopsTheNodeAndNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, _ *host) {
		all.startAll()
		s, broken := a.takeOver(), errors.New("input/output error")
		send(t, s, 1, 1)
		a.disk.Before(func(simulated.Op) error { return broken })
		_ = s.Close() // it fails, with the node
		if _, err := a.Acquire(t.Context(), func(string) {}); !errors.Is(err, broken) {
			t.Errorf("the node ended with %v", err)
		}
		a.die(nil)
		a.kill()
		expectMessages(t, all.settle().acquire(), 1)
	})
}

func TestAFullClusterHoldsProducersAndCanBeDrained(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, _ *host) {
		for _, h := range all.hosts {
			h.disk.SetCapacity(2 << 20)
		}
		all.startAll()
		s, seq := a.takeOver(), store.Seq(0)
		for held := 0; held < 3; time.Sleep(10 * time.Millisecond) {
			if s.Reserve(1100) != nil {
				held++
				time.Sleep(3 * time.Second)
				continue
			}
			seq++
			storetest.Commit(t, s, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, 1024, 1)}, Reserved: 1100})
		}
		for i := range seq {
			storetest.Commit(t, s, store.Batch{Settles: []store.Settle{{Queue: 1, Seqs: []store.Seq{i + 1}}}})
			time.Sleep(time.Millisecond)
		}
		all.eventually("room", func() bool { return s.Reserve(500<<10) == nil })
		if seq < 500 {
			t.Errorf("only %d KiB fitted on disks of 2 MiB", seq)
		}
	})
}
