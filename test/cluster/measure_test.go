//go:build long && linux

package cluster

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
)

// TestFailoverTime measures from the leader's death until a client that reconnects has a send confirmed.
func TestFailoverTime(t *testing.T) {
	const rounds, limit = 20, 3 * time.Second
	c := start(t, once)
	var times []time.Duration
	for round := range rounds {
		leader := c.settle()
		survivor := leader.others()[round%2]
		survivor.send("orders", 100*round, 100*round+99)
		began := time.Now()
		leader.kill()
		survivor.send("orders", 100*round+99, 100*round+100)
		times = append(times, time.Since(began).Round(time.Millisecond))
		leader.start()
	}
	c.settle().expectNumbers("orders", 100*rounds)
	slices.Sort(times)
	t.Logf("served again after %v at best, %v at the median, %v at worst", times[0], times[rounds/2], times[rounds-1])
	if times[rounds-1] > limit {
		t.Errorf("the limit is %v", limit)
	}
}

// TestDurableRate measures persistent messages of 1 KiB, with 256 unconfirmed and one consumer.
func TestDurableRate(t *testing.T) {
	leader := start(t).settle()
	for name, n := range map[string]*node{"the leader": leader, "a follower": leader.others()[0]} {
		uri, err := amqp.ParseURI(n.url())
		must(t, err)
		report, err := bench.Run(t.Context(), bench.Options{
			URI: uri, Duration: 10 * time.Second, Size: 1024, Producers: 1, Consumers: 1, Window: 256, Prefetch: 1000,
		})
		must(t, err)
		t.Logf("through %s: %+v", name, report)
	}
}
