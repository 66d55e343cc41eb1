//go:build long && linux

package versus_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/peer"
)

// queueOwner is a broker, and the kind of queue to ask it for.
type queueOwner struct {
	url, queueType string
	pid            int
}

// onEachAMQPBroker runs a test on Pabal, and then on each of RabbitMQ's kinds of queue.
func onEachAMQPBroker(t *testing.T, test func(*testing.T, queueOwner)) {
	t.Run("Pabal", func(t *testing.T) {
		p := harness.Spawn(t)
		test(t, queueOwner{p.AMQP(), "classic", p.Pid()})
	})
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			rabbit := peer.RabbitMQ(t)
			test(t, queueOwner{rabbit.URL, queueType, rabbit.Pid()})
		})
	}
}

// timed adds to a run the CPU that it cost the broker and this process.
func (b queueOwner) timed(t *testing.T, run func() (messages int64, rate float64)) figures {
	broker, client := harness.UsageOf(t, b.pid).CPU, harness.UsageOf(t, os.Getpid()).CPU
	messages, rate := run()
	each := func(pid int, before time.Duration) float64 {
		return float64((harness.UsageOf(t, pid).CPU - before).Microseconds()) / float64(messages)
	}
	return figures{perSecond: rate, brokerCPU: each(b.pid, broker), clientCPU: each(os.Getpid(), client)}
}

func TestAMQP091(t *testing.T) {
	onEachAMQPBroker(t, func(t *testing.T, b queueOwner) {
		uri, err := amqp.ParseURI(b.url)
		must(t, err)
		for _, w := range []struct {
			name string
			bench.Options
		}{
			{"transient", bench.Options{Transient: true, AutoAck: true}},
			{"durable", bench.Options{Window: 256}},
			{"one-by-one", bench.Options{Window: 1}},
			{"32-producers", bench.Options{Window: 1, Producers: 32}},
			{"fan-out", bench.Options{Window: 256, Fanout: 10}},
			{"latency", bench.Options{Window: 256, Rate: 1000}},
		} {
			o := w.Options
			o.URI, o.QueueType, o.Duration, o.Size, o.Producers, o.Consumers, o.Prefetch = uri, b.queueType, *runTime, 1024, max(o.Producers, 1), 1, 1000
			t.Run(w.name, func(t *testing.T) {
				measure(t, func() figures {
					var r bench.Report
					f := b.timed(t, func() (int64, float64) {
						r, err = bench.Run(t.Context(), o)
						must(t, errors.Join(err, r.Err()))
						return r.Sent, r.ReceiveRate / float64(max(o.Fanout, 1))
					})
					if o.Rate > 0 {
						f["µs at p50"], f["µs at p99"] = float64(r.Delivery.P50), float64(r.Delivery.P99)
					}
					return f
				})
			})
		}
	})
}

func TestIdle(t *testing.T) {
	onEachAMQPBroker(t, func(t *testing.T, b queueOwner) {
		before := harness.UsageOf(t, b.pid).MiB
		for range 2000 {
			channel(t, b.url)
		}
		t.Logf("%.0f MiB; %.0f MiB with 2,000 connections", before, harness.UsageOf(t, b.pid).MiB)
	})
}

func channel(t *testing.T, url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

// TestAMQP10 is the durable workload with Azure's go-amqp.
func TestAMQP10(t *testing.T) {
	onEachAMQPBroker(t, func(t *testing.T, b queueOwner) {
		_, err := channel(t, b.url).QueueDeclare("q", true, false, false, false, amqp.Table{"x-queue-type": b.queueType})
		must(t, err)
		session := func() *amqp10.Session {
			conn, err := amqp10.Dial(t.Context(), b.url, nil)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			s, err := conn.NewSession(t.Context(), nil)
			must(t, err)
			return s
		}
		sender, sendErr := session().NewSender(t.Context(), "/queues/q", nil)
		receiver, err := session().NewReceiver(t.Context(), "/queues/q", &amqp10.ReceiverOptions{Credit: 1000})
		must(t, errors.Join(sendErr, err))
		measure(t, func() figures { return b.timed(t, func() (int64, float64) { return pass10(t, sender, receiver) }) })
	})
}

// pass10 keeps 256 messages unconfirmed for a while, and takes each that was accepted.
func pass10(t *testing.T, sender *amqp10.Sender, receiver *amqp10.Receiver) (messages int64, rate float64) {
	ctx, fail := context.WithCancelCause(t.Context())
	defer fail(nil)
	var sent atomic.Int64
	var running sync.WaitGroup
	began, receipts, accepted := time.Now(), make(chan amqp10.SendReceipt, 254), make(chan struct{}, 1<<30)
	check := func(err error) {
		if err != nil {
			fail(err)
		}
	}
	running.Go(func() {
		defer close(receipts)
		for m := (&amqp10.Message{Header: &amqp10.MessageHeader{Durable: true}, Data: [][]byte{make([]byte, 1024)}}); time.Since(began) < *runTime; sent.Add(1) {
			receipt, err := sender.SendWithReceipt(ctx, m, nil)
			if check(err); err != nil {
				return
			}
			receipts <- receipt
		}
	})
	running.Go(func() {
		defer close(accepted)
		for receipt := range receipts {
			state, err := receipt.Wait(ctx)
			if _, ok := state.(*amqp10.StateAccepted); !ok {
				fail(errors.Join(errors.New("a message was not accepted"), err))
			}
			accepted <- struct{}{}
		}
	})
	for range accepted {
		m, err := receiver.Receive(ctx, nil)
		if check(err); err == nil {
			check(receiver.AcceptMessage(ctx, m))
		}
	}
	running.Wait()
	must(t, context.Cause(ctx))
	return sent.Load(), float64(sent.Load()) / time.Since(began).Seconds()
}

// TestPerfTest is the durable workload with RabbitMQ's own load generator, which runs once, for 30 seconds.
func TestPerfTest(t *testing.T) {
	list := filepath.Join(t.TempDir(), "classpath")
	harness.Run(t, "perftest", nil, "mvn", "--batch-mode", "--quiet",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath", "-Dmdep.outputFile="+list)
	classPath, err := os.ReadFile(list)
	must(t, err)
	onEachAMQPBroker(t, func(t *testing.T, b queueOwner) {
		before := harness.UsageOf(t, b.pid).CPU
		output := harness.Run(t, ".", nil, "java", append([]string{"-cp", string(classPath), "com.rabbitmq.perf.PerfTest",
			"--uri", strings.TrimSuffix(b.url, "/"), "--queue-args", "x-queue-type=" + b.queueType},
			strings.Fields("--queue q --auto-delete false --flag persistent --size 1024 --confirm 256 --qos 1000 --multi-ack-every 100 --time 30")...)...)
		match := regexp.MustCompile(`receiving rate avg: (\d+)`).FindStringSubmatch(output)
		if match == nil {
			t.Fatal(output)
		}
		rate, _ := strconv.ParseFloat(match[1], 64)
		t.Log(figures{perSecond: rate, brokerCPU: float64((harness.UsageOf(t, b.pid).CPU - before).Microseconds()) / (30 * rate)})
	})
}
