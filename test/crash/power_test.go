package crash_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/server"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/test/harness"
)

func serveOn(t *testing.T, fs disk.FS) (s *server.Server, url string, err error) {
	t.Helper()
	c, err := config.Sources{Text: []byte("data = '/data'\njournal.file_size = '64KiB'"), Embedded: true}.Load()
	must(t, err)
	if s, err = server.Start(server.Options{Config: c, Logger: slog.New(slog.DiscardHandler), FS: fs}); err != nil {
		return nil, "", err
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, "amqp://" + s.Addr(), nil
}

// outage is the disk as a power cut would have left it, and the history around that moment.
type outage struct {
	disk          *simulated.Disk
	op            simulated.Op
	before, after []fact
}

// outages runs the workload on a disk, seen through wrap, and cuts the power before each of n operations in a row.
func outages(t *testing.T, seed uint64, n int, wrap func(disk.FS) disk.FS) []outage {
	random := rand.New(rand.NewPCG(seed, 0))
	d := simulated.New()
	s, url, err := serveOn(t, d)
	must(t, err)
	declare(t, url)
	must(t, s.Close())
	s, url, err = serveOn(t, wrap(d))
	must(t, err)

	var h history
	var mu sync.Mutex
	var cuts []outage
	d.Before(func(op simulated.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if len(cuts) < n {
			before := h.soFar()
			crashed := d.Crashed(random)
			cuts = append(cuts, outage{crashed, op, before, h.soFar()})
		}
		return nil
	})
	wait := h.start(t, url, 2)
	harness.Eventually(t, "disk operations", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(cuts) == n
	})
	must(t, s.Close())
	wait()
	return cuts
}

func (o outage) brokenPromises(t *testing.T) []string {
	s, url, err := serveOn(t, o.disk)
	if err != nil {
		return []string{err.Error()}
	}
	defer s.Close()
	return brokenPromises(t, url, o.before, o.after)
}

func TestPowerLoss(t *testing.T) { cutPower(t, 1, 400) }

func cutPower(t *testing.T, seed uint64, n int) {
	cuts := outages(t, seed, n, func(fs disk.FS) disk.FS { return fs })
	for i, o := range cuts {
		if broken := o.brokenPromises(t); len(broken) > 0 {
			t.Fatalf("seed %d, cut %d, before %v: %q", seed, i, o.op, broken)
		}
	}
	if len(cuts[n-1].before) == 0 {
		t.Errorf("seed %d: nothing was confirmed before the last cut", seed)
	}
}

// forgetful is a disk on which all is synced but the writes to the log: those that a confirm waits for.
type forgetful struct{ disk.FS }

func (f forgetful) Open(path string, flag int) (disk.File, error) {
	if strings.HasPrefix(filepath.Base(path), "log-") {
		return disk.Unsynced(f.FS).Open(path, flag)
	}
	return f.FS.Open(path, flag)
}

// This shows that TestPowerLoss can fail.
func TestPowerLossFindsAMissingSync(t *testing.T) {
	for _, o := range outages(t, 1, 100, func(fs disk.FS) disk.FS { return forgetful{fs} }) {
		if strings.Contains(strings.Join(o.brokenPromises(t), "\n"), "is lost") {
			return
		}
	}
	t.Error("a broker that confirms without a sync passed the audit")
}

func TestACommittedAcknowledgementSurvivesPowerLoss(t *testing.T) {
	d := simulated.New()
	_, url, err := serveOn(t, d)
	must(t, err)
	declare(t, url)
	_, ch := open(t, url)
	must(t, ch.Tx())
	_, err = publish(ch, work, []byte("once"))
	must(t, errors.Join(err, ch.TxCommit()))
	delivery, _, err := ch.Get(work, false)
	must(t, errors.Join(err, delivery.Ack(false), ch.TxCommit()))

	random := rand.New(rand.NewPCG(1, 0))
	for range 10 {
		_, url, err := serveOn(t, d.Crashed(random))
		must(t, err)
		_, ch := open(t, url)
		if _, again, err := ch.Get(work, true); again || err != nil {
			t.Fatalf("the message came again: %v, %v", again, err)
		}
	}
}

func TestAFailedSyncStopsTheBroker(t *testing.T) {
	d := simulated.New()
	s, url, err := serveOn(t, d)
	must(t, err)
	declare(t, url)
	broke := errors.New("the disk broke")
	var failNext atomic.Bool
	d.Before(func(op simulated.Op) error {
		if op.Name == "sync" && failNext.Swap(false) {
			return broke
		}
		return nil
	})
	var h history
	wait := h.start(t, url, 4)
	harness.Eventually(t, "confirms", func() bool { return h.confirms.Load() >= 100 })
	failNext.Store(true)
	wait()
	<-s.Done()
	if err := s.Close(); !errors.Is(err, broke) {
		t.Errorf("the broker stopped with %v; want the cause", err)
	}
	last := outage{disk: d.Crashed(rand.New(rand.NewPCG(1, 0))), before: h.soFar(), after: h.soFar()}
	for _, broken := range last.brokenPromises(t) {
		t.Error(broken)
	}
}
