//go:build long && linux

package crash_test

// These tests print the figures of docs/benchmarks.md, and fail past their targets:
//
//	go test -tags long -run Backlog -v ./test/crash

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/bench"
	"github.com/pabal-mq/pabal/test/harness"
)

var shrink = flag.Int("shrink", 1, "divide the backlogs' sizes by this, to try the tests out; the figures then mean nothing")

func atMost(t *testing.T, what string, got, limit float64, unit string) {
	t.Helper()
	t.Logf("%s: %.2f %s (target: at most %v)", what, got, unit, limit)
	if got > limit {
		t.Errorf("%s is past its target", what)
	}
}

func crash(t *testing.T, p *harness.Process) {
	t.Helper()
	p.Kill()
	began := time.Now()
	p.Start()
	atMost(t, "serving again after kill -9", time.Since(began).Seconds(), 2, "s")
}

func pass(t *testing.T, p *harness.Process, count int64, size int, filled func()) bench.Report {
	t.Helper()
	uri, err := amqp.ParseURI(p.AMQP())
	must(t, err)
	report, err := bench.Run(t.Context(), bench.Options{
		URI: uri, Count: count / int64(*shrink), Size: size, Producers: 1, Consumers: 1, Window: 1000, Prefetch: 1000, Filled: filled,
	})
	must(t, err)
	must(t, report.Err())
	return report
}

func confirming(t *testing.T, p *harness.Process, queue string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, ch := open(t, p.AMQP())
	must(t, ch.Confirm(false))
	_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
	must(t, err)
	return conn, ch
}

func TestBacklogOfTenMillion(t *testing.T) {
	p := harness.Spawn(t)
	short := pass(t, p, 2_000_000, 64, nil)
	deep := pass(t, p, 10_000_000, 64, func() {
		atMost(t, "memory while filling", p.Usage().PeakMiB, 256, "MiB")
		t.Logf("disk when full: %.0f MiB", p.DiskMiB())
		crash(t, p)
	})
	atMost(t, "memory while draining", p.Usage().PeakMiB, 256, "MiB")
	t.Logf("a second: %.0f filling, %.0f draining, %.0f through a short queue", deep.SendRate, deep.ReceiveRate, short.ReceiveRate)
	atMost(t, "a short queue's rate over the drain's", short.ReceiveRate/deep.ReceiveRate, 2, "times")
}

func TestBacklogOfAMillionScheduled(t *testing.T) {
	count := 1_000_000 / *shrink
	p := harness.Spawn(t, `
		exchange = [{name = "later", type = "fanout", delayed = true}]
		queue = [{name = "due"}]
		binding = [{exchange = "later", queue = "due"}]`)
	_, ch := confirming(t, p, "due")
	due := time.Now().Add(max(time.Minute/time.Duration(*shrink), 5*time.Second))
	for i := range count {
		confirm, err := ch.PublishWithDeferredConfirm("later", "", false, false, amqp.Publishing{
			DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, "%064d", i),
			Headers: amqp.Table{"x-delay": time.Until(due).Milliseconds() + 1 + int64(i*7919%10_000)},
		})
		if must(t, err); i%1000 == 999 && !confirm.Wait() {
			t.Fatal("a message was refused")
		}
	}
	atMost(t, "memory while scheduling", p.Usage().PeakMiB, 256, "MiB")
	crash(t, p)

	_, ch = open(t, p.AMQP())
	<-time.After(time.Until(due) - time.Second)
	if q, err := ch.QueueDeclarePassive("due", true, false, false, false, nil); err != nil || q.Messages > 0 {
		t.Fatalf("before their time, %d messages are ready (%v)", q.Messages, err)
	}
	seen := map[string]bool{}
	take(t, ch, "due", count, func(d amqp.Delivery) { seen[string(d.Body)] = true })
	if len(seen) != count {
		t.Errorf("%d different messages came; want %d", len(seen), count)
	}
	atMost(t, "memory while releasing", p.Usage().PeakMiB, 256, "MiB")
}

func TestBacklogOfIdleQueues(t *testing.T) {
	p := harness.Spawn(t)
	_, ch := open(t, p.AMQP())
	for i := range 10_000 / *shrink {
		_, err := ch.QueueDeclare(fmt.Sprint("idle.", i), true, false, false, false, nil)
		must(t, err)
	}
	atMost(t, "memory with 10,000 queues", p.Usage().PeakMiB, 100, "MiB")
	crash(t, p)
	atMost(t, "memory after the restart", p.Usage().PeakMiB, 100, "MiB")
}

// sendUntil sends numbered messages, each after the confirm of the last, and returns how many once stop says so.
func sendUntil(ch *amqp.Channel, queue string, size int, stop func() bool) (sent int, err error) {
	for ; !stop(); sent++ {
		confirm, err := publish(ch, queue, fmt.Appendf(nil, "%0*d", size, sent))
		if err != nil || !confirm.Wait() {
			return sent, fmt.Errorf("message %d was not confirmed (%v)", sent, err) //nolint:errorlint // err may be nil
		}
	}
	return sent, nil
}

func inOrder(t *testing.T, size int) func(amqp.Delivery) {
	next := 0
	return func(d amqp.Delivery) {
		if string(d.Body) != fmt.Sprintf("%0*d", size, next) {
			t.Fatalf("message %d is not the one that was sent", next)
		}
		next++
	}
}

func TestBacklogShrinksAroundATrickle(t *testing.T) {
	p := harness.Spawn(t)
	_, ch := confirming(t, p, "trickle")
	passed, trickled, tick := make(chan struct{}), make(chan int, 1), time.Tick(5*time.Millisecond)
	go func() {
		sent, _ := sendUntil(ch, "trickle", 1024, func() bool { // after an error, the count below differs
			select {
			case <-passed:
				return true
			case <-tick:
				return false
			}
		})
		trickled <- sent
	}()
	pass(t, p, 2<<20, 1024, nil)
	close(passed)
	began, sent := time.Now(), <-trickled
	t.Logf("disk when 2 GiB have passed beside %d messages: %.0f MiB", sent, p.DiskMiB())
	harness.Eventually(t, "the store to shrink", func() bool { return p.DiskMiB() < 300 })
	atMost(t, "time to get under 300 MiB", time.Since(began).Seconds(), 30, "s")
	take(t, ch, "trickle", sent, inOrder(t, 1024))
}

// onSmallDisk runs the test again in a mount namespace of its own, where its temporary files have 400 MiB.
func onSmallDisk(t *testing.T) {
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o size=400m tmpfs "$TMPDIR" && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "SMALL_DISK=1", "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	must(t, err)
}

func TestBacklogFillsASmallDisk(t *testing.T) {
	if os.Getenv("SMALL_DISK") == "" {
		onSmallDisk(t)
		return
	}
	const size = 64 << 10
	p := harness.Spawn(t)
	for round := range 3 {
		harness.Eventually(t, "the drained store to shrink", func() bool { return p.DiskMiB() < 64 })
		conn, ch := confirming(t, p, "q")
		blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 100))
		ended, full := make(chan int, 1), make(chan struct{})
		go func() {
			sent, _ := sendUntil(ch, "q", size, func() bool { // after an error, nothing is blocked
				select {
				case <-full:
					return true
				default:
					return false
				}
			})
			ended <- sent
		}()
		select {
		case <-blocked:
			close(full)
		case <-time.After(harness.Patience):
			t.Fatal("the producer was not told that it is blocked")
		}
		_, consumer := open(t, p.AMQP())
		q, err := consumer.QueueDeclarePassive("q", true, false, false, false, nil)
		must(t, err)
		t.Logf("round %d: blocked at %d MiB of messages and %.0f MiB of disk", round, q.Messages*size>>20, p.DiskMiB())
		if q.Messages*size < 300<<20 {
			t.Error("the producer was blocked with more than a quarter of the disk unused")
		}
		if round == 1 {
			crash(t, p)
			_, consumer = open(t, p.AMQP())
			take(t, consumer, "q", max(q.Messages, <-ended), inOrder(t, size))
		} else { // the held message comes too, once there is room
			take(t, consumer, "q", q.Messages+1, inOrder(t, size))
			if sent := <-ended; sent != q.Messages+1 {
				t.Errorf("%d messages were confirmed; want %d", sent, q.Messages+1)
			}
		}
	}
}
