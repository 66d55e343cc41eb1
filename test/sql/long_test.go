//go:build long && linux

package sql_test

// These tests print the figures of docs/benchmarks.md:
//
//	go test -tags long -v ./test/sql

import (
	"errors"
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/sql/database"
)

var backlog = flag.Int64("backlog", 1_000_000, "how many messages TestLongBacklog queues")

func measure(t *testing.T, p *harness.Process, o bench.Options) bench.Report {
	t.Helper()
	o.URI, _ = amqp.ParseURI(p.AMQP())
	o.Size, o.Consumers, o.Prefetch = 1024, 1, 1000
	report, err := bench.Run(t.Context(), o)
	if err = errors.Join(err, report.Err()); err != nil {
		t.Fatal(err)
	}
	return report
}

func eachDatabase(t *testing.T, test func(*testing.T, *harness.Process)) {
	for name, start := range database.Starters {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			test(t, harness.Spawn(t, db.Settings(db.NewName())))
		})
	}
}

// TestLongRates runs long enough to include the server's checkpoints and vacuum.
func TestLongRates(t *testing.T) {
	eachDatabase(t, func(t *testing.T, p *harness.Process) {
		for _, c := range []struct {
			name string
			bench.Options
		}{
			{"durable", bench.Options{Producers: 1, Window: 256, Duration: 90 * time.Second}},
			{"one by one", bench.Options{Producers: 1, Window: 1, Duration: 10 * time.Second}},
			{"32 producers", bench.Options{Producers: 32, Window: 1, Duration: 10 * time.Second}},
		} {
			t.Logf("%s: %.0f messages a second", c.name, measure(t, p, c.Options).ReceiveRate)
		}
	})
}

func TestLongBacklog(t *testing.T) {
	eachDatabase(t, func(t *testing.T, p *harness.Process) {
		report := measure(t, p, bench.Options{Count: *backlog, Producers: 1, Window: 1000, Filled: func() {
			began := time.Now()
			output, err := exec.Command(harness.Binary(t), "backup", "--url", p.Addr(), filepath.Join(t.TempDir(), "file")).CombinedOutput()
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			if t.Logf("in %.1f s: %s", time.Since(began).Seconds(), lines[len(lines)-1]); err != nil {
				t.Error(err)
			}
			checkMemory(t, p, "filling and backing up")
			p.Stop()
			began = time.Now()
			p.Start()
			t.Logf("serving %.2f s after the start", time.Since(began).Seconds())
		}})
		checkMemory(t, p, "draining")
		t.Logf("a second: %.0f filling, %.0f draining", report.SendRate, report.ReceiveRate)
	})
}

func checkMemory(t *testing.T, p *harness.Process, while string) {
	t.Helper()
	peak := p.Usage().PeakMiB
	if t.Logf("memory while %s: %.0f MiB", while, peak); peak > 256 {
		t.Error("that is more than 256 MiB")
	}
}
