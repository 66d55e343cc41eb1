//go:build interop && long && linux

package cross_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/test/cross/jms"
	"github.com/pabal-mq/pabal/test/harness"
)

var soakTime = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")

// soak keeps clients going against a broker that may be killed at any moment.
type soak struct {
	t       *testing.T
	broker  *harness.Process
	url     string
	address string
	clients sync.WaitGroup
	epoch   atomic.Int64 // odd while the broker is being killed and started

	mu        sync.Mutex
	owed      map[string]int // by body: the confirms less the deliveries, while that is not zero
	confirmed int
	serial    atomic.Int64
}

// TestSoak kills the broker at random for half of its time, and then watches what it takes of the machine.
func TestSoak(t *testing.T) {
	b := harness.Spawn(t, soakDefinitions)
	s := &soak{t: t, broker: b, url: b.AMQP(), address: b.Addr(), owed: map[string]int{}}
	protocols := protocolsOf(b, func() *jms.Agent { return jms.Start(t) })
	running, stop := context.WithCancel(t.Context())
	defer s.clients.Wait()
	defer stop()
	for _, p := range protocols {
		s.keep(running, p.name, func(t testing.TB) { s.work(t, p) })
	}
	for name, client := range s.nuisances() {
		s.keep(running, name, client)
	}

	kills := 0
	for end := time.Now().Add(*soakTime / 2); time.Now().Before(end); kills++ {
		<-time.After(rand.N(20 * time.Second))
		s.epoch.Add(1)
		b.Kill()
		b.Start()
		s.epoch.Add(1)
	}
	s.watch(*soakTime / 2)
	stop()
	s.clients.Wait()
	s.audit()
	t.Logf("%d kills, %d confirmed messages", kills, s.confirmed)
}

// session is the testing.TB of one client's connection. Its failure ends the connection, not the test.
type session struct {
	testing.TB
	failure  string
	cleanups []func()
}

func (s *session) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *session) Errorf(format string, args ...any) { s.Fatalf(format, args...) }
func (s *session) Fatal(args ...any)                 { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *session) Fatalf(format string, args ...any) {
	s.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (s *session) run(client func(testing.TB)) {
	var done sync.WaitGroup
	done.Go(func() { client(s) })
	done.Wait()
	failure := s.failure
	for _, cleanup := range slices.Backward(s.cleanups) {
		done.Go(cleanup)
		done.Wait()
	}
	s.failure = failure
}

// keep runs a client again and again. It may fail only if the broker was killed meanwhile.
func (s *soak) keep(ctx context.Context, name string, client func(testing.TB)) {
	s.clients.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			epoch, attempt := s.epoch.Load(), &session{TB: s.t}
			if attempt.run(client); attempt.failure != "" && epoch%2 == 0 && s.epoch.Load() == epoch {
				s.t.Errorf("%s: %s", name, attempt.failure)
			}
		}
	})
}

func (s *soak) newBody(queue string) string {
	return fmt.Sprintf("%s %d %s", queue, s.serial.Add(1), strings.Repeat("x", rand.N(2000)))
}

// note enters a confirm, with 1, or a delivery, with -1.
func (s *soak) note(body string, change int) {
	key := strings.TrimRight(body, "x")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed += max(change, 0)
	if s.owed[key] += change; s.owed[key] == 0 {
		delete(s.owed, key)
	}
}

// work passes messages through a queue of the protocol's own, for a few seconds.
func (s *soak) work(t testing.TB, p protocol) {
	const batch = 10
	queue, sender, receiver := "work."+p.name, p.connect(t), p.connect(t)
	receiver.listen(queue, "")
	for tick, end := time.Tick(100*time.Millisecond), time.Now().Add(rand.N(5*time.Second)); time.Now().Before(end); <-tick {
		for range batch {
			body := s.newBody(queue)
			sender.send(queue, letter{Text: body, Persistent: true, Priority: rand.N(10)})
			s.note(body, 1)
		}
		for range batch {
			s.note(receiver.receive().Text, -1)
		}
	}
}

// watch fails the test if the most that the broker takes in the last third of some time is well above the first's.
func (s *soak) watch(duration time.Duration) {
	const samples = 90
	names, most := []string{"MiB of memory", "goroutines", "descriptors", "MiB of disk"}, [3][4]float64{}
	for i, tick := 0, time.Tick(duration/samples); i < samples; i++ {
		<-tick
		usage, third := s.broker.Usage(), &most[3*i/samples]
		for j, n := range []float64{usage.MiB, s.goroutines(), float64(usage.Descriptors), s.broker.DiskMiB()} {
			third[j] = max(third[j], n)
		}
	}
	for j, name := range names {
		if s.t.Logf("%s in each third: %.0f, %.0f, %.0f", name, most[0][j], most[1][j], most[2][j]); most[2][j] > 1.25*most[0][j]+10 {
			s.t.Error("that does not level off")
		}
	}
}

func (s *soak) goroutines() (n float64) {
	response, err := http.Get("http://" + s.address + "/metrics")
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	_, rest, _ := strings.Cut(string(text), "\ngo_goroutines ")
	_, err = fmt.Sscan(rest, &n)
	must(s.t, err)
	return n
}

// audit takes what is left of the confirmed messages.
func (s *soak) audit() {
	ch, queues := s.channel(s.t), map[string]bool{}
	for key := range s.owed {
		queues[strings.Fields(key)[0]] = true
	}
	for queue := range queues {
		for {
			d, more, err := ch.Get(queue, true)
			if must(s.t, err); !more {
				break
			}
			s.note(string(d.Body), -1)
		}
	}
	for key, n := range s.owed {
		if n > 0 {
			s.t.Errorf("%q was confirmed, and is lost", key)
		}
	}
}
