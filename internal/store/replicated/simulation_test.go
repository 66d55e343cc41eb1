package replicated

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

var onlySeed = flag.Uint64("seed", 0, "run the simulation with this seed alone")

// TestSimulation runs whole clusters under fake time. A seed fixes the faults, the workload and the election
// timers; goroutines that are runnable at the same instant may still run in either order.
func TestSimulation(t *testing.T) {
	first, last := uint64(1), uint64(simulationSeeds)
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	var copies, rebuilds int
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, seed, func(s *simulation) {
				s.torment(30, s.faults())
				s.mend()
				for _, violation := range s.checker.violations {
					t.Error(violation)
				}
				copies += strings.Count(s.log.String(), "fetching a copy")
				rebuilds += strings.Count(s.log.String(), "gives up its vote")
			})
		})
	}
	t.Logf("%d copies were fetched, and %d nodes rebuilt", copies, rebuilds)
	if first < last && (copies == 0 || rebuilds == 0) {
		t.Error("the faults no longer reach all that they should")
	}
}

// TestSimulationCatchesEarlyConfirms has each node acknowledge its entries before they are synced.
func TestSimulationCatchesEarlyConfirms(t *testing.T) {
	for seed := range uint64(30) {
		var violations []string
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, seed, func(s *simulation) {
				s.adjust = func(h *host, o *Options) { o.Journal.FS = hasty{h.disk} }
				s.torment(1, []func(){func() { s.blackout(func() *rand.Rand { return rand.New(nothingSurvives{}) }) }})
				s.startAll()
				time.Sleep(10 * time.Second)
				s.checker.mu.Lock()
				defer s.checker.mu.Unlock()
				violations = slices.Clone(s.checker.violations)
			})
		})
		if len(violations) > 0 && strings.HasPrefix(violations[0], "lost") {
			return
		}
	}
	t.Fatal("the checker has noticed no loss")
}

type nothingSurvives struct{}

func (nothingSurvives) Uint64() uint64 { return 0 }

// hasty is a disk on which a sync of the Raft log returns at once, and takes effect with a later one. The
// watermark stays as it is, or the nodes would notice the loss before the checker could.
type hasty struct{ disk.FS }

func (h hasty) Open(path string, flag int) (disk.File, error) {
	f, err := h.FS.Open(path, flag)
	if err == nil && strings.Contains(path, logDir+"/log-") {
		f = &hastyFile{File: f}
	} else if err == nil && strings.HasSuffix(path, "watermark") && flag == os.O_RDWR {
		f, err = h.FS.Open(path+"-unused", flag|os.O_CREATE)
	}
	return f, err
}

type hastyFile struct {
	disk.File
	syncs int
}

func (f *hastyFile) Sync() error {
	f.syncs++
	if f.syncs%8 != 1 {
		return nil
	}
	return f.File.Sync()
}

func (f *hastyFile) Close() error { return f.File.Sync() }

type simulation struct {
	*cluster
	random  *rand.Rand
	checker *checker
	victim  *host // the one whose files are corrupted

	slowDisks atomic.Int64 // the longest that a sync takes
	fuses     sync.Map     // for a run, after how many more operations on its disk its power is cut
}

func simulate(t *testing.T, seed uint64, script func(*simulation)) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(t *testing.T) {
		size := 3
		if seed%4 == 0 {
			size = 5
		}
		s := &simulation{cluster: newCluster(t, size), random: rand.New(rand.NewPCG(seed, 1)), checker: newChecker(seed)}
		s.victim, s.started = s.anyHost(), s.run
		s.slowDisks.Store(int64(4 * time.Millisecond))
		must(t, write(s.anyHost().journal(), counterEntry))
		script(s)
	})
}

func (s *simulation) anyHost() *host { return s.hosts[s.random.IntN(len(s.hosts))] }

// target is the leader as often as not.
func (s *simulation) target() *host {
	h, leader := s.anyHost(), s.random.IntN(2) == 0
	for _, other := range s.hosts {
		if leader && other.run != nil && other.Status().Role == Leader {
			h = other
		}
	}
	return h
}

func (s *simulation) fork() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

// run gives a node a slow disk, and a broker's part to play.
func (s *simulation) run(r *run) {
	var mu sync.Mutex
	latency, fuse, random := s.fork(), &atomic.Int64{}, s.fork()
	s.fuses.Store(r, fuse)
	r.disk.Before(func(op simulated.Op) error {
		mu.Lock()
		if fuse.Add(-1) == 0 {
			r.die(latency)
		}
		d := time.Duration(latency.Int64N(s.slowDisks.Load()))
		mu.Unlock()
		// An index is synced under a lock, and fake time stands still while anyone waits for one.
		if strings.HasPrefix(op.Name, "sync") && !strings.Contains(op.Path, "index") {
			time.Sleep(d)
		}
		return nil
	})
	s.running.Go(func() {
		for {
			owned, err := r.Acquire(r.ctx, func(string) {})
			if err != nil {
				return
			}
			s.use(r, owned.(*leadership), random)
			_ = owned.Close()
		}
	})
}

func (s *simulation) use(r *run, t *leadership, random *rand.Rand) {
	found, err := storetest.Read(t)
	if err != nil || t.over() || r.crashed.Load() {
		return
	}
	w := s.checker.begin(t.began, found)
	for w != nil && !t.over() && !isClosed(t.Leaving()) {
		for range random.IntN(4) {
			b, confirm := s.checker.next(w)
			if random.IntN(4) > 0 {
				b.Done = func() {
					if !r.crashed.Load() {
						confirm()
					}
				}
			}
			t.Append(&b)
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
	}
}

func (s *simulation) torment(rounds int, faults []func()) {
	s.startAll()
	for range rounds {
		time.Sleep(time.Duration(s.random.Int64N(int64(4 * time.Second))))
		synctest.Wait()
		faults[s.random.IntN(len(faults))]()
		for _, h := range s.hosts {
			if h.run != nil && h.crashed.Load() {
				h.kill()
			}
			if s.random.IntN(2) == 0 {
				h.start()
			}
		}
		if s.random.IntN(3) == 0 {
			s.heal()
		}
	}
}

func (s *simulation) faults() []func() {
	return []func(){
		func() { s.target().kill() },
		func() { s.target().cutPower(s.fork()) },
		func() { s.target().stop() },
		func() { s.target().isolate(true) },
		func() { s.cutOneWay(s.target(), s.hosts...) },
		func() { s.cutOneWay(s.target(), s.anyHost()) },
		func() { s.slowDisks.Store(int64(300 * time.Millisecond)) },
		func() { s.blackout(s.fork) },
		s.delay, s.lightFuse, s.corrupt, s.corrupt, s.transfer,
	}
}

func (s *simulation) cutOneWay(h *host, others ...*host) {
	inward := s.random.IntN(2) == 0
	for _, other := range others {
		if inward {
			s.network.set(other.address, h.address, link{cut: true})
		} else {
			s.network.set(h.address, other.address, link{cut: true})
		}
	}
}

func (s *simulation) delay() {
	for _, from := range s.hosts {
		for _, to := range s.hosts {
			s.network.set(from.address, to.address, link{delay: time.Duration(s.random.Int64N(int64(300 * time.Millisecond)))})
		}
	}
}

func (s *simulation) heal() {
	s.slowDisks.Store(int64(4 * time.Millisecond))
	for _, from := range s.hosts {
		for _, to := range s.hosts {
			s.network.set(from.address, to.address, link{delay: time.Duration(s.random.Int64N(int64(time.Millisecond)))})
		}
	}
}

func (s *simulation) blackout(chance func() *rand.Rand) {
	for _, h := range s.hosts {
		if h.run != nil {
			h.die(chance())
		}
	}
	for _, h := range s.hosts {
		h.kill()
	}
	s.startAll()
}

// lightFuse cuts a node's power in the middle of whatever it will be doing to its files.
func (s *simulation) lightFuse() {
	h := s.anyHost()
	h.start()
	fuse, _ := s.fuses.Load(h.run)
	fuse.(*atomic.Int64).Store(1 + s.random.Int64N(100))
}

func (s *simulation) transfer() {
	if h, to := s.target(), s.anyHost(); h.run != nil {
		_, _ = h.Transfer(s.t.Context(), to.address)
	}
}

// corrupt damages one of the victim's files, or takes them all.
func (s *simulation) corrupt() {
	h := s.victim
	if _, confirmed := s.checker.counts(); confirmed == 0 {
		return
	}
	h.kill()
	dir := filepath.Join(dataDir, []string{"", logDir}[s.random.IntN(2)])
	names, _ := h.disk.List(dir)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "spare") })
	if len(names) == 0 || s.random.IntN(6) == 0 {
		h.disk = simulated.New()
		return
	}
	path := filepath.Join(dir, names[s.random.IntN(len(names))])
	f, err := h.disk.Open(path, os.O_RDWR)
	must(s.t, err)
	size, _ := f.Size()
	switch at := s.random.Int64N(size + 1); s.random.IntN(4) {
	case 0:
		must(s.t, h.disk.Remove(path))
	case 1:
		must(s.t, f.Resize(at))
	case 2:
		_, err = f.WriteAt(make([]byte, size-at), at)
	default:
		_, err = f.WriteAt([]byte("rot"), at)
	}
	must(s.t, err)
	must(s.t, f.Sync())
	must(s.t, h.disk.SyncDir(dir))
}

// mend ends all faults. Then each node must be able to lead, which has its copy checked.
func (s *simulation) mend() {
	s.heal()
	for _, fuse := range s.fuses.Range {
		fuse.(*atomic.Int64).Store(0)
	}
	for _, h := range s.hosts {
		if h.run != nil && h.crashed.Load() {
			h.kill()
		}
	}
	for _, h := range s.startAll().hosts {
		s.eventually(h.address+" to lead and confirm", func() bool {
			leader := s.ready()
			if leader != nil && leader != h {
				_, _ = leader.Transfer(s.t.Context(), h.address)
			}
			_, before := s.checker.counts()
			time.Sleep(200 * time.Millisecond)
			_, after := s.checker.counts()
			return leader == h && s.ready() == h && after > before
		})
	}
	for _, h := range s.hosts {
		h.stop()
	}
	s.running.Wait()
}
