//go:build long && linux

// Package cliff_test does each of several jobs at a tenth of a large size and at that size, and fails if the
// broker's time or memory grows much faster than the work. It prints the figures of docs/benchmarks.md:
//
//	go test -tags long -timeout 1h -v ./test/cliff
package cliff_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/stomp/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// climb runs a job at both sizes. Ten times the work may take twice ten times the CPU, since that much is noise.
func climb(t *testing.T, size int, job func(t *testing.T, p *harness.Process, n int)) {
	var used []harness.Usage
	for _, n := range []int{size / 10, size} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			p, began := harness.Spawn(t), time.Now()
			job(t, p, n)
			u := p.Usage()
			used = append(used, u)
			t.Logf("%.1f s, %.2f s of the broker's CPU, %.0f MiB", time.Since(began).Seconds(), u.CPU.Seconds(), u.PeakMiB)
		})
	}
	if len(used) == 2 && (used[1].CPU > 20*max(used[0].CPU, 50*time.Millisecond) || used[1].PeakMiB > 10*used[0].PeakMiB) {
		t.Error("that is a cliff")
	}
}

func open(t *testing.T, p *harness.Process) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(p.AMQP())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

func declare(t *testing.T, ch *amqp.Channel, queue string) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
	must(t, err)
}

func publish(t *testing.T, ch *amqp.Channel, exchange, key string, headers amqp.Table) {
	must(t, ch.Publish(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: make([]byte, 64)}))
}

func consume(t *testing.T, ch *amqp.Channel, queue string) <-chan amqp.Delivery {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	must(t, err)
	return deliveries
}

func await(t *testing.T, deliveries <-chan amqp.Delivery, n int) {
	t.Helper()
	for i := range n {
		select {
		case <-deliveries:
		case <-time.After(harness.Patience):
			t.Fatalf("only %d of %d messages came", i, n)
		}
	}
}

// Each connection consumes from one queue, and gets ten of its messages.
func TestConnections(t *testing.T) {
	climb(t, 10_000, func(t *testing.T, p *harness.Process, n int) {
		ch := open(t, p)
		declare(t, ch, "q")
		arrived := make(chan amqp.Delivery)
		for range n {
			deliveries := consume(t, open(t, p), "q")
			go func() {
				for d := range deliveries {
					arrived <- d
				}
			}()
		}
		for range 10 * n {
			publish(t, ch, "", "q", nil)
		}
		await(t, arrived, 10*n)
	})
}

// Each queue is declared, takes ten messages, is drained and is deleted.
func TestQueues(t *testing.T) {
	climb(t, 10_000, func(t *testing.T, p *harness.Process, n int) {
		ch := open(t, p)
		for i := range n {
			declare(t, ch, strconv.Itoa(i))
		}
		for i := range 10 * n {
			publish(t, ch, "", strconv.Itoa(i%n), nil)
		}
		for i := range n {
			await(t, consume(t, ch, strconv.Itoa(i)), 10)
		}
		for i := range n {
			_, err := ch.QueueDelete(strconv.Itoa(i), false, false, false)
			must(t, err)
		}
	})
}

// Each binding has a wildcard and routes one message, and all go with their queue.
func TestTopicBindings(t *testing.T) {
	climb(t, 100_000, func(t *testing.T, p *harness.Process, n int) {
		ch := open(t, p)
		declare(t, ch, "q")
		for i := range n {
			must(t, ch.QueueBind("q", fmt.Sprintf("shop.%d.*", i), "amq.topic", false, nil))
		}
		for i := range n {
			publish(t, ch, "amq.topic", fmt.Sprintf("shop.%d.paid", i), nil)
		}
		await(t, consume(t, ch, "q"), n)
		_, err := ch.QueueDelete("q", false, false, false)
		must(t, err)
	})
}

// Each consumer's one match lies behind 100,000 messages that nobody wants.
func TestSelectorConsumers(t *testing.T) {
	climb(t, 1000, func(t *testing.T, p *harness.Process, n int) {
		ch := open(t, p)
		declare(t, ch, "q")
		for i := range 100_000 + n {
			publish(t, ch, "", "q", amqp.Table{"n": i - 100_000})
		}
		must(t, ch.Close())
		c := client.Dial(t, p.Addr()).Connect()
		for i := range n {
			c.Write("SUBSCRIBE", "", fmt.Sprint("id:", i), "destination:/queue/q", fmt.Sprint("selector:n = ", i))
		}
		for range n {
			if m := c.Expect("MESSAGE"); m.Header["n"] != m.Header["subscription"] {
				t.Fatalf("got %v", m.Header)
			}
		}
	})
}

func pass(t *testing.T, p *harness.Process, o bench.Options) {
	t.Helper()
	o.URI, _ = amqp.ParseURI(p.AMQP())
	o.Producers, o.Consumers, o.Filled = 1, 1, func() {}
	report, err := bench.Run(t.Context(), o)
	must(t, errors.Join(err, report.Err()))
}

// Ten messages are queued, and then taken.
func TestMessageMiB(t *testing.T) {
	climb(t, 100, func(t *testing.T, p *harness.Process, n int) {
		pass(t, p, bench.Options{Count: 10, Size: n << 20, Window: 1, Prefetch: 1})
	})
}

// One transaction sends them all, and another acknowledges them all.
func TestTransaction(t *testing.T) {
	climb(t, 1_000_000, func(t *testing.T, p *harness.Process, n int) {
		ch := open(t, p)
		declare(t, ch, "q")
		must(t, ch.Tx())
		for range n {
			publish(t, ch, "", "q", nil)
		}
		must(t, ch.TxCommit())
		deliveries, err := ch.Consume("q", "", false, false, false, false, nil)
		must(t, err)
		await(t, deliveries, n)
		must(t, errors.Join(ch.Ack(uint64(n), true), ch.TxCommit()))
	})
}

// Messages of 64 bytes are queued, and then taken.
func TestQueued(t *testing.T) {
	climb(t, 100_000_000, func(t *testing.T, p *harness.Process, n int) {
		pass(t, p, bench.Options{Count: int64(n), Size: 64, Window: 1000, Prefetch: 1000})
	})
}
