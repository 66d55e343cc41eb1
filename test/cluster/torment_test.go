//go:build interop && linux

package cluster

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// TestTorment kills, freezes and isolates nodes in turn, under load. In each round an XA branch is prepared
// before the fault, and committed during it.
func TestTorment(t *testing.T) {
	c := newCluster(t, false, "[journal]\nfile_size = '256KiB'", once).startAll()
	c.nodes[0].send("xa.in", 0, tormentRounds)
	jms, load := startJava(t, c.settle()), startLoad(c)
	progress := func() {
		t.Helper()
		sent, taken, viaJMS := load.sent.Load(), load.taken.Load(), jms.ask("count")
		harness.Eventually(t, "every client to be served", func() bool {
			return load.sent.Load() > sent && load.taken.Load() > taken && jms.ask("count") > viaJMS
		})
	}
	for round := range tormentRounds {
		progress()
		jms.ask("prepare", round, c.anyNode().client)
		victim := c.settle()
		if round%5 == 4 {
			victim = victim.others()[round%2]
		}
		mend, survivor := victim.suffer(round), victim.others()[round%2]
		harness.Eventually(t, "another leader", func() bool { leader := survivor.leader(); return leader != nil && leader != victim })
		jms.ask("commit", round, survivor.client)
		progress()
		mend()
		c.settle()
	}
	viaJMS := jms.ask("finish")
	load.finish()
	t.Logf("%d rounds: %d messages to each of two queues with AMQP, %d with JMS", tormentRounds, load.sent.Load(), viaJMS)

	for _, n := range c.nodes {
		harness.Eventually(t, n.address+" to lead", func() bool {
			_ = exec.Command(harness.Binary(t), "cluster", "transfer", n.address, "--url", n.client).Run() // the leader shows
			return c.settle() == n
		})
		n.expectNumbers("kept", int(load.sent.Load()))
		n.expectNumbers("jms", viaJMS)
		n.expectNumbers("xa.out", tormentRounds)
		n.expectNumbers("xa.in", 0)
	}
}

func (n *node) suffer(round int) (mend func()) {
	switch round % 3 {
	case 0:
		n.kill()
		return n.start
	case 1:
		n.signal(syscall.SIGSTOP)
		return func() { n.signal(syscall.SIGCONT) }
	}
	n.isolated.Store(true)
	n.awaitHealth(http.StatusServiceUnavailable, "majority")
	return func() { n.isolated.Store(false) }
}

// load is an AMQP producer that sends each number to two queues until that is confirmed, and a consumer of one.
type load struct {
	*cluster
	sent, taken           atomic.Int64 // the numbers below these
	stopSending, stopping atomic.Bool
	sending, taking       sync.WaitGroup
}

func startLoad(c *cluster) *load {
	l := &load{cluster: c}
	c.nodes[0].send("kept", 0, 0)
	l.sending.Go(func() { l.repeat(&l.stopSending, l.produce) })
	l.taking.Go(func() { l.repeat(&l.stopping, l.consume) })
	c.t.Cleanup(func() {
		l.stopping.Store(true)
		l.sending.Wait()
		l.taking.Wait()
	})
	return l
}

// repeat runs sessions with any node until one ends well after stop is set.
func (l *load) repeat(stop *atomic.Bool, use func(*amqp.Channel) error) {
	for (l.anyNode().session("work", use) != nil || !stop.Load()) && !l.stopping.Load() {
		time.Sleep(50 * time.Millisecond)
	}
}

func (l *load) produce(ch *amqp.Channel) error {
	const window = 20
	for pace := time.Tick(10 * time.Millisecond); ; <-pace {
		first := int(l.sent.Load())
		for _, queue := range []string{"kept", "work"} {
			if err := publish(ch, queue, first, first+window); err != nil {
				return err
			}
		}
		if l.sent.Add(window); l.stopSending.Load() || l.stopping.Load() {
			return nil
		}
	}
}

// consume wants each number in its turn, and any that comes again flagged.
func (l *load) consume(ch *amqp.Channel) error {
	deliveries, err := ch.Consume("work", "", false, true, false, false, nil)
	for poll := time.Tick(100 * time.Millisecond); err == nil && !l.stopping.Load(); {
		select {
		case <-poll:
		case d, open := <-deliveries:
			if !open {
				return amqp.ErrClosed
			}
			switch n, _ := strconv.ParseInt(string(d.Body), 10, 64); {
			case n > l.taken.Load() || n < l.taken.Load() && !d.Redelivered:
				l.t.Errorf("message %d came in place of %d; redelivered is %v", n, l.taken.Load(), d.Redelivered)
				l.stopping.Store(true)
			case n == l.taken.Load():
				l.taken.Add(1)
			}
			err = d.Ack(false)
		}
	}
	return err
}

func (l *load) finish() {
	l.stopSending.Store(true)
	l.sending.Wait()
	harness.Eventually(l.t, "the consumer to get every message", func() bool { return l.taken.Load() == l.sent.Load() })
	l.stopping.Store(true)
	l.taking.Wait()
}

// java is java/Load.java while it runs.
type java struct {
	t       *testing.T
	in      io.Writer
	answers *bufio.Scanner
}

func startJava(t *testing.T, first *node) *java {
	file := filepath.Join(t.TempDir(), "classpath")
	harness.Run(t, "java", nil, "mvn", "--batch-mode", "--quiet", "dependency:build-classpath", "-Dmdep.outputFile="+file)
	classpath, err := os.ReadFile(file)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", string(classpath), "java/Load.java", first.client)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("Java said:\n%s", &complaints)
		}
	})
	return &java{t, in, bufio.NewScanner(out)}
}

// ask has a command carried out, and returns how many messages have been sent by then.
func (j *java) ask(words ...any) int {
	j.t.Helper()
	if _, err := fmt.Fprintln(j.in, words...); err != nil || !j.answers.Scan() {
		j.t.Fatalf("Java has ended at %v", words)
	}
	sent, err := strconv.Atoi(j.answers.Text())
	must(j.t, err)
	return sent
}
