// Package harness starts brokers for tests: embedded in the test's process, or as the real binary. Each has a
// journal in a temporary directory and a free loopback port, keeps both across restarts, and ends with its test.
// A failed test shows the end of its broker's log.
package harness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

// Patience is how long a test waits for something that should happen at once, on a machine that may be busy.
const Patience = 30 * time.Second

// Eventually waits until the condition holds, and fails the test if that takes longer than Patience.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for began := time.Now(); !condition(); <-poll.C {
		if time.Since(began) > Patience {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// Root returns the top directory of the repository.
func Root(t testing.TB) string { return filepath.Dir(answer(t, moduleFile)) }

// Binary returns the path of the pabal binary, built as users build it. It lives in Go's build cache, so all
// test packages share one build.
func Binary(t testing.TB) string { return answer(t, binary) }

var (
	moduleFile = sync.OnceValues(func() (string, error) { return goCommand("env", "GOMOD") })
	binary     = sync.OnceValues(build)
)

// build takes turns with the other test packages. Two that build at once both write the cache's file, and the
// system does not run a file while the slower one has it open.
func build() (string, error) {
	cache, err := goCommand("env", "GOCACHE")
	if err != nil {
		return "", err
	}
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for ; ; <-poll.C {
		turn, err := disk.OS{}.Lock(filepath.Join(cache, "pabal-tests.lock"))
		if errors.Is(err, disk.ErrLocked) {
			continue
		}
		if err != nil {
			return "", err
		}
		path, err := goCommand("tool", "-n", "pabal")
		return path, errors.Join(err, turn.Close())
	}
}

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

func answer(t testing.TB, ask func() (string, error)) string {
	t.Helper()
	text, err := ask()
	check(t, "the go command", err)
	return text
}

func check(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// site is what a broker keeps across restarts.
type site struct {
	t          testing.TB
	data, addr string
	log        logBuffer
}

func newSite(t testing.TB) *site {
	s := &site{t: t, data: filepath.Join(t.TempDir(), "data"), addr: "127.0.0.1:0"}
	t.Cleanup(func() {
		if log := s.Log(); t.Failed() {
			t.Logf("the broker's log ends with:\n%s", log[max(0, len(log)-8<<10):])
		}
	})
	return s
}

// Addr returns the HOST:PORT on which the broker serves every protocol.
func (s *site) Addr() string { return s.addr }

// AMQP returns the URL for an AMQP client.
func (s *site) AMQP() string { return "amqp://guest:guest@" + s.addr + "/" }

// Health returns the status and the text of the broker's answer at /healthz, or zero and why there is none.
func (s *site) Health() (status int, text string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}
	response, err := client.Get("http://" + s.addr + "/healthz")
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // what there is of it
	return response.StatusCode, string(body)
}

// AwaitHealth waits until /healthz answers with a status, and a text that contains another.
func (s *site) AwaitHealth(status int, part string) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("/healthz to say %d %q", status, part), func() bool {
		got, text := s.Health()
		return got == status && strings.Contains(text, part)
	})
}

// Data returns the data directory.
func (s *site) Data() string { return s.data }

// Log returns all that the broker has logged.
func (s *site) Log() string { return s.log.String() }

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
