package bench

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
	"github.com/pabal-mq/pabal/test/harness"
)

func options(t *testing.T, url string) Options {
	t.Helper()
	uri, err := amqp.ParseURI(url)
	if err != nil {
		t.Fatal(err)
	}
	return Options{URI: uri, Count: 500, Size: 100, Producers: 1, Consumers: 1, Window: 16, Prefetch: 10}
}

func TestEveryMessageIsCounted(t *testing.T) {
	b := harness.Start(t)
	for name, change := range map[string]func(*Options){
		"durable":        func(*Options) {},
		"no confirms":    func(o *Options) { o.Window, o.Transient, o.Prefetch = 0, true, 0 },
		"many clients":   func(o *Options) { o.Producers, o.Consumers = 5, 3 },
		"fan-out":        func(o *Options) { o.Fanout, o.Consumers = 3, 2 },
		"auto-ack":       func(o *Options) { o.AutoAck = true },
		"several frames": func(o *Options) { o.Count, o.Size = 3, 3*maxFrameBytes },
		"restart":        func(o *Options) { o.Filled = b.Restart },
		"paced":          func(o *Options) { o.Count, o.Rate = 50, 1000 },
	} {
		o := options(t, b.AMQP())
		change(&o)
		r, err := Run(t.Context(), o)
		if err != nil || r.Err() != nil || r.Sent != o.Count || r.Received != o.Count*int64(max(o.Fanout, 1)) {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
		if r.Delivery.Max == 0 || (r.Confirm.Max > 0) != (o.Window > 0) || r.ReceiveRate <= 0 {
			t.Errorf("%s: figures are missing from %+v", name, r)
		}
		if o.Rate > 0 && r.SendRate > 1.05*float64(o.Rate) {
			t.Errorf("%s: sent %.0f a second; want at most %d", name, r.SendRate, o.Rate)
		}
	}
}

func TestAnInterruptedRunStillAddsUp(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	o := options(t, harness.Start(t).AMQP())
	o.Count, o.Progress = 0, func(sent, _ int64) {
		if sent > 0 {
			interrupt()
		}
	}
	if r, err := Run(ctx, o); err != nil || r.Sent == 0 || r.Received != r.Sent {
		t.Errorf("got %+v, %v", r, err)
	}
	interrupt()
}

func TestARefusalFailsTheRun(t *testing.T) {
	o := options(t, harness.Start(t, `policy = [{pattern = ">", max_messages = 10, overflow = "refuse"}]`).AMQP())
	o.Filled = func() {}
	if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "refused a message") {
		t.Errorf("got %v", err)
	}
}

func TestLossIsReported(t *testing.T) {
	o := options(t, harness.Start(t, `policy = [{pattern = ">", max_messages = 490, overflow = "drop-oldest"}]`).AMQP())
	o.Filled, o.quiet = func() {}, 200*time.Millisecond
	if r, err := Run(t.Context(), o); err != nil || r.Lost < 10 || r.Err() == nil {
		t.Errorf("got %+v, %v; want at least 10 lost", r, err)
	}
}

func TestLedgerFindsDuplicatesAndDamage(t *testing.T) {
	l := newLedger(100, 0, 1)
	number, _ := l.claim()
	good := bytes.Clone(l.body)
	stamp(good, number, 7)
	flipped, unsent := bytes.Clone(good), bytes.Clone(good)
	flipped[99]++
	stamp(unsent, 1<<60, 7)
	for i, body := range [][]byte{good, good, flipped, unsent, good[:99], nil} {
		if sent, first := l.arrive(body, 0, 9); first != (i == 0) || first && sent != 7 {
			t.Errorf("delivery %d: got %v, %v", i, sent, first)
		}
	}
	if l.received.Load() != 1 || l.duplicated != 1 || l.damaged != 4 {
		t.Errorf("received %d, duplicated %d, damaged %d; want 1, 1, 4", l.received.Load(), l.duplicated, l.damaged)
	}
}

func TestConfirmsMayComeOutOfOrder(t *testing.T) {
	p := producer{ledger: newLedger(MinSize, 0, 1), oldest: 1, unconfirmed: make([]time.Duration, 4), latency: newHistogram()}
	for _, step := range []struct {
		ack  wire.BasicAck
		left int
	}{{wire.BasicAck{DeliveryTag: 3}, 4}, {wire.BasicAck{DeliveryTag: 2, Multiple: true}, 1}, {wire.BasicAck{DeliveryTag: 4, Multiple: true}, 0}} {
		if p.confirm(&step.ack); len(p.unconfirmed) != step.left {
			t.Errorf("after %+v, %d are left; want %d", step.ack, len(p.unconfirmed), step.left)
		}
	}
	if n := p.latency.TotalCount(); n != 4 {
		t.Errorf("timed %d confirms; want 4", n)
	}
}
