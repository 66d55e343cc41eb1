//go:build long

package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
)

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// keepOpen fetches a page as its script does, until ctx ends. A browser on this machine would take its own share of
// the cores, which is no cost to a broker elsewhere.
func keepOpen(ctx context.Context, t *testing.T, address string) {
	ticker := time.NewTicker(2 * time.Second)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := refresh(address); err != nil {
			t.Error(err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func refresh(address string) error {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Pabal-Refresh", "1")
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Contains(content, []byte(`data-mode="live"`)) {
		return fmt.Errorf("%s gives %s, and no live page", address, response.Status)
	}
	return err
}

// TestCostOfAnOpenConsole runs the durable workload against the binary, in turn with and without three live pages.
func TestCostOfAnOpenConsole(t *testing.T) {
	const pairs, limit = 15, 0.05
	p := harness.Spawn(t)
	uri, err := amqp.ParseURI(p.AMQP())
	if err != nil {
		t.Fatal(err)
	}
	rate := func(pages ...string) float64 {
		var open sync.WaitGroup
		defer open.Wait()
		ctx, closePages := context.WithCancel(t.Context())
		defer closePages()
		for _, path := range pages {
			open.Go(func() { keepOpen(ctx, t, "http://"+p.Addr()+path) })
		}
		report, err := bench.Run(t.Context(), bench.Options{
			URI: uri, Duration: 4 * time.Second, Size: 1024, Producers: 1, Consumers: 1, Window: 256, Prefetch: 1000,
		})
		if err != nil || report.Err() != nil {
			t.Fatal(err, report.Err())
		}
		return report.ReceiveRate
	}
	pages := []string{"/", "/queues", "/clients"}
	rate(pages...) // the journal makes its files, and the templates are parsed
	var without, with, costs []float64
	for i := range pairs {
		if i%2 == 0 {
			without, with = append(without, rate()), append(with, rate(pages...))
		} else {
			with, without = append(with, rate(pages...)), append(without, rate())
		}
		costs = append(costs, 1-with[i]/without[i])
	}
	t.Logf("%.0f messages a second without the console, and %.0f with it", median(without), median(with))
	t.Logf("it costs %.1f %% at the median of %d pairs (from %.1f to %.1f)", 100*median(costs), pairs, 100*slices.Min(costs), 100*slices.Max(costs))
	if median(costs) >= limit {
		t.Errorf("the limit is %.0f %%", 100*limit)
	}
}

// TestPagesWithTenThousandQueues times the pages that look at every queue. Each has a message, and so an alarm.
func TestPagesWithTenThousandQueues(t *testing.T) {
	const queues, limit = 10_000, 500 * time.Millisecond
	s := &site{harness.Start(t, users), t}
	c, v := s.connect("shop"), s.login("ops")
	for i := range queues {
		name := fmt.Sprintf("q%05d", i)
		c.declare(name, nil)
		c.send(name, 1)
	}
	harness.Eventually(t, "the messages", func() bool { return call(s, admin.GetOverview, admin.None{}).Ready == queues })
	for _, path := range []string{"/", "/queues", "/queues?sort=age", "/queues?q=77", "/queues/q00077", "/dead-letters", "/storage"} {
		var times []time.Duration
		for range 9 {
			began := time.Now()
			if p := v.get(path); p.status != http.StatusOK {
				t.Fatalf("%s gives %d", path, p.status)
			}
			times = append(times, time.Since(began).Round(100*time.Microsecond))
		}
		if t.Logf("%s takes %v at first, and %v at the median", path, times[0], median(times)); median(times) > limit {
			t.Errorf("the limit is %v", limit)
		}
	}
	v.get("/").says("Show all 10,000 queues")
	v.get("/queues?from=9950").says("q09999 D Needs attention")
}
