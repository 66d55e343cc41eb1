//go:build long

package link_test

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
)

// layout is where the benchmark's durable workload is sent and received.
type layout struct {
	name                   string
	sender, receiver       *harness.Process
	rates, atSend, atOther []float64 // messages a second, and microseconds of CPU for each
}

func (l *layout) run(t *testing.T) {
	o := bench.Options{
		URI:      must[amqp.URI](t)(amqp.ParseURI(l.sender.AMQP())),
		Duration: 4 * time.Second, Size: 1024, Producers: 1, Consumers: 1, Window: 256, Prefetch: 1000,
	}
	if l.receiver != l.sender {
		o.Linked = new(must[amqp.URI](t)(amqp.ParseURI(l.receiver.AMQP())))
	}
	cpu := func(p *harness.Process) float64 { return float64(harness.UsageOf(t, p.Pid()).CPU.Microseconds()) }
	sender, receiver := cpu(l.sender), cpu(l.receiver)
	r := must[bench.Report](t)(bench.Run(t.Context(), o))
	if r.Err() != nil {
		t.Fatal(r.Err())
	}
	l.rates = append(l.rates, r.ReceiveRate)
	l.atSend = append(l.atSend, (cpu(l.sender)-sender)/float64(r.Received))
	l.atOther = append(l.atOther, (cpu(l.receiver)-receiver)/float64(r.Received))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// TestRate takes the layouts in turn, so that a change in the machine's load falls on all alike.
func TestRate(t *testing.T) {
	const rounds = 7
	single, far := harness.Spawn(t), harness.Spawn(t)
	near := harness.Spawn(t, linkTo(far))
	awaitLog(t, near, "msg=linked", 1)
	alone := &layout{name: "one broker", sender: single, receiver: single}
	idle := &layout{name: "with an idle link", sender: near, receiver: near}
	across := &layout{name: "across a link", sender: near, receiver: far}
	for range rounds {
		for _, l := range []*layout{alone, idle, across} {
			l.run(t)
		}
	}
	for _, l := range []*layout{alone, idle, across} {
		t.Logf("%-17s %7.0f a second (%.0f to %.0f), %3.0f %% of one broker's; CPU a message: %.1f µs at the sender's broker, %.1f at the receiver's",
			l.name, median(l.rates), slices.Min(l.rates), slices.Max(l.rates), 100*median(l.rates)/median(alone.rates), median(l.atSend), median(l.atOther))
	}
	if median(idle.rates) < 0.95*median(alone.rates) {
		t.Error("an idle link costs more than 5 %")
	}
	if median(across.rates) < 0.5*median(alone.rates) {
		t.Error("a link carries less than half of one broker's rate")
	}
}
