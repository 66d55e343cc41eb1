package replicated

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal"
)

const dataDir = "/data"

// cluster is some nodes on a fake network and fake disks. One goroutine drives it.
type cluster struct {
	t       *testing.T
	network *network
	hosts   []*host
	log     *logBuffer
	running sync.WaitGroup

	adjust  func(*host, *Options) // before each start
	started func(*run)
}

// host is a machine, on which a node is run again and again.
type host struct {
	*cluster
	address string
	seeds   []string
	disk    *simulated.Disk
	tunnels atomic.Int64 // that it serves
	*run                 // nil while it is down
}

// run is a node from its start to its end.
type run struct {
	*Node
	endpoint *endpoint
	disk     *simulated.Disk

	crashed atomic.Bool // nothing that it does counts any more
	crash   sync.Once
	remains *simulated.Disk
}

func newCluster(t *testing.T, size int) *cluster {
	c := &cluster{t: t, network: newNetwork(), log: &logBuffer{}}
	var seeds []string
	for range size {
		seeds = append(seeds, c.addHost().address)
	}
	for _, h := range c.hosts {
		h.seeds = seeds
	}
	t.Cleanup(func() {
		for _, h := range c.hosts {
			h.kill()
		}
		c.running.Wait()
		if log := c.log.String(); t.Failed() {
			t.Logf("the log ends with:\n%s", log[max(0, len(log)-20<<10):])
		}
	})
	return c
}

func (c *cluster) addHost() *host {
	h := &host{cluster: c, address: fmt.Sprintf("%c:1", 'a'+len(c.hosts)), disk: simulated.New()}
	h.seeds = []string{h.address}
	for _, other := range c.hosts {
		h.seeds = append(h.seeds, other.address)
	}
	c.hosts = append(c.hosts, h)
	return h
}

func (c *cluster) startAll() *cluster {
	for _, h := range c.hosts {
		h.start()
	}
	return c
}

func (h *host) journal() journal.Options {
	return journal.Options{Dir: dataDir, FS: h.disk, FileBytes: 64 << 10}
}

func (h *host) try() (err error) {
	r := &run{endpoint: h.network.attach(h.address), disk: h.disk}
	o := Options{
		Address: h.address, Seeds: h.seeds, Client: "client-" + h.address, Timeout: DefaultTimeout,
		Journal: h.journal(), Network: r.endpoint, Logger: slog.New(slog.NewTextHandler(h.log, nil)).With("at", h.address),
		Tunnel: func(_ context.Context, conn net.Conn) {
			h.tunnels.Add(1)
			defer h.tunnels.Add(-1)
			_, _ = io.WriteString(conn, h.address)
			_, _ = io.Copy(io.Discard, conn)
		},
	}
	if h.adjust != nil {
		h.adjust(h, &o)
	}
	if r.Node, err = Start(o); err != nil {
		return err
	}
	h.run = r
	if h.started != nil {
		h.started(r)
	}
	return nil
}

func (h *host) start() {
	h.t.Helper()
	if h.run == nil {
		must(h.t, h.try())
	}
}

// die ends a run at once, from any goroutine. With a source of chance it is a power cut.
func (r *run) die(power *rand.Rand) {
	r.crash.Do(func() {
		r.crashed.Store(true)
		r.endpoint.unplug(power != nil)
		if power != nil {
			r.remains = r.disk.Crashed(power)
		} else {
			r.remains = r.disk.Killed()
		}
	})
}

func (h *host) kill() { h.cutPower(nil) }

func (h *host) cutPower(random *rand.Rand) {
	if r := h.run; r != nil {
		if isClosed(r.failed) && !r.crashed.Load() {
			h.t.Errorf("%s failed: %v", h.address, r.err)
		}
		r.die(random)
		h.disk, h.run = r.remains, nil
		h.running.Go(func() { _ = r.halt() })
	}
}

func (h *host) stop() {
	h.t.Helper()
	if r := h.run; r != nil {
		if err := r.Close(); !r.crashed.Load() {
			must(h.t, err)
		}
		r.die(nil)
		h.disk, h.run = r.remains, nil
	}
}

// isolate cuts a host off from all others, or mends that.
func (h *host) isolate(cut bool) {
	for _, other := range h.hosts {
		h.network.set(h.address, other.address, link{cut: cut})
		h.network.set(other.address, h.address, link{cut: cut})
	}
}

// within reports whether a condition comes to hold in a minute.
func within(condition func() bool) bool {
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for began := time.Now(); !condition(); <-poll.C {
		if time.Since(began) > time.Minute {
			return false
		}
	}
	return true
}

func (c *cluster) eventually(what string, condition func() bool) {
	c.t.Helper()
	if !within(condition) {
		c.t.Fatalf("waited a minute for %s\n%s", what, c.describe())
	}
}

func (c *cluster) describe() (text string) {
	for _, h := range c.hosts {
		if h.run != nil {
			text += fmt.Sprintf("%+v\n", h.Status())
		}
	}
	return text
}

// ready returns the leader if all hosts that run are ready for clients, and follow it.
func (c *cluster) ready() (leader *host) {
	named := map[string]bool{}
	for _, h := range c.hosts {
		if h.run == nil {
			continue
		}
		s := h.Status()
		named[s.Leader] = true
		if s.Problem != "" || len(named) > 1 {
			return nil
		} else if s.Role == Leader {
			leader = h
		}
	}
	return leader
}

func (c *cluster) settle() (leader *host) {
	c.t.Helper()
	c.eventually("all nodes to be ready", func() bool { leader = c.ready(); return leader != nil })
	return leader
}

func (h *host) acquire() store.Owned {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	s, err := h.Acquire(ctx, func(string) {})
	must(h.t, err)
	return s
}

// takeOver makes a host lead, and returns its store.
func (h *host) takeOver() store.Owned {
	h.t.Helper()
	h.eventually(h.address+" to lead", func() bool {
		leader := h.ready()
		if leader != nil && leader != h {
			_, _ = leader.Transfer(h.t.Context(), h.address)
		}
		return leader == h
	})
	return h.acquire()
}

func (h *host) expectProblem(parts ...string) {
	h.t.Helper()
	h.eventually(fmt.Sprintf("%s to say %q", h.address, parts), func() bool { return containsAll(h.Status().Problem, parts) })
}

func (h *host) expectLog(parts ...string) {
	h.t.Helper()
	h.eventually(fmt.Sprintf("%s to log %q", h.address, parts), func() bool { return h.logged(parts...) })
}

func (h *host) logged(parts ...string) bool {
	for line := range strings.Lines(h.log.String()) {
		if containsAll(line, append(parts, "at="+h.address)) {
			return true
		}
	}
	return false
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
