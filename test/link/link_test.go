// Package link_test runs linked brokers as real processes.
package link_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/mtls"
	"github.com/pabal-mq/pabal/test/harness"
)

func TestMain(m *testing.M) {
	_ = os.Setenv(mtls.Variable, strings.Repeat("secret ", 6))
	m.Run()
}

func linkTo(other *harness.Process, more ...string) string {
	return fmt.Sprintf("[[link]]\naddress = %q\n%s\n", other.Addr(), strings.Join(more, "\n"))
}

func awaitLog(t *testing.T, p *harness.Process, text string, times int) {
	t.Helper()
	harness.Eventually(t, "the log to say "+text, func() bool { return strings.Count(p.Log(), text) >= times })
}

// mesh starts brokers with the same definitions, each of which names those before it.
func mesh(t *testing.T, n int, toml ...string) (brokers []*harness.Process) {
	t.Parallel()
	for range n {
		p := harness.Spawn(t, toml...)
		brokers, toml = append(brokers, p), append(toml, linkTo(p))
	}
	for _, p := range brokers {
		awaitLog(t, p, "msg=linked", n-1)
	}
	return brokers
}

type client struct {
	*amqp.Channel
	t *testing.T
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func connect(t *testing.T, p *harness.Process) client {
	t.Helper()
	conn := must[*amqp.Connection](t)(amqp.Dial(p.AMQP()))
	t.Cleanup(func() { _ = conn.Close() })
	ch := must[*amqp.Channel](t)(conn.Channel())
	_ = ch.Confirm(false)
	return client{ch, t}
}

func (c client) send(exchange, key string, m amqp.Publishing, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		m.Body, m.DeliveryMode = []byte(body), amqp.Persistent
		if !must[*amqp.DeferredConfirmation](c.t)(c.PublishWithDeferredConfirm(exchange, key, false, false, m)).Wait() {
			c.t.Fatalf("%s was not confirmed", body)
		}
	}
}

func (c client) consume(queue string, prefetch int) <-chan amqp.Delivery {
	c.t.Helper()
	_ = c.Qos(prefetch, 0, false)
	return must[<-chan amqp.Delivery](c.t)(c.Consume(queue, queue, false, false, false, false, nil))
}

func (c client) ready(queue string) int {
	c.t.Helper()
	return must[amqp.Queue](c.t)(c.QueueDeclarePassive(queue, true, false, false, false, nil)).Messages
}

func (c client) awaitReady(queue string, n int) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprint(n, " messages in ", queue), func() bool { return c.ready(queue) == n })
}

func expect(t *testing.T, deliveries <-chan amqp.Delivery, bodies ...string) (d amqp.Delivery) {
	t.Helper()
	for _, body := range bodies {
		select {
		case d = <-deliveries:
		case <-time.After(harness.Patience):
		}
		if string(d.Body) != body {
			t.Fatalf("received %q, want %q", d.Body, body)
		}
	}
	return d
}

// settle returns when one broker has heard all that another has had to tell so far.
func settle(t *testing.T, from, to *harness.Process) {
	t.Helper()
	teller, hearer := connect(t, from), connect(t, to)
	name := must[amqp.Queue](t)(teller.QueueDeclare("", false, false, true, false, nil)).Name
	harness.Eventually(t, "a new queue to be known across the link", func() bool {
		hearer.send("", name, amqp.Publishing{}, "probe")
		return teller.ready(name) > 0
	})
}

var plain amqp.Publishing

func TestQueueFollowsCreditAndLocalConsumersComeFirst(t *testing.T) {
	brokers := mesh(t, 2, `queue = [{name = "work"}]`)
	here, there := connect(t, brokers[0]), connect(t, brokers[1])
	local, remote := here.consume("work", 2), there.consume("work", 3)
	settle(t, brokers[1], brokers[0])
	here.send("", "work", plain, "1", "2", "3", "4", "5", "6", "7")
	expect(t, local, "1", "2")
	_ = expect(t, remote, "3", "4", "5").Ack(false)
	expect(t, remote, "6")
	here.send("", "work", amqp.Publishing{Headers: amqp.Table{"JMSXGroupID": "g"}}, "grouped")
	here.awaitReady("work", 2)

	_ = there.Close() // what it held comes back to where there is a consumer
	_ = here.Ack(0, true)
	_ = expect(t, local, "7", "grouped").Ack(true)
	if d := expect(t, local, "3", "4"); !d.Redelivered {
		t.Error("a message lost its redelivered flag on the way")
	}
}

func TestTopicGivesEachGroupOneCopyAndWaitsForABrokerThatIsDown(t *testing.T) {
	const group = "Consumer.billing.VirtualTopic.orders"
	brokers := mesh(t, 3)
	for _, p := range brokers[1:] {
		must[amqp.Queue](t)(connect(t, p).QueueDeclare(group, true, false, false, false, nil))
		settle(t, p, brokers[0])
	}
	audit := connect(t, brokers[2])
	must[amqp.Queue](t)(audit.QueueDeclare("audit", true, false, false, false, nil))
	_ = audit.QueueBind("audit", "VirtualTopic.*", "amq.topic", false, nil)
	settle(t, brokers[2], brokers[0])
	brokers[2].Kill()
	brokers[0].Restart()
	connect(t, brokers[0]).send("amq.topic", "VirtualTopic.orders", plain, "a", "b")
	brokers[2].Start()

	expect(t, connect(t, brokers[2]).consume("audit", 0), "a", "b")
	last := connect(t, brokers[1])
	orders := last.consume(group, 0)
	expect(t, orders, "a", "b")
	connect(t, brokers[2]).send("", group, plain, "end")
	expect(t, orders, "end")
}

func TestReplyFindsItsRequester(t *testing.T) {
	const replyTo = "amq.rabbitmq.reply-to"
	brokers := mesh(t, 2)
	requester, server := connect(t, brokers[0]), connect(t, brokers[1])
	must[amqp.Queue](t)(server.QueueDeclare("rpc", false, false, false, false, nil))
	requests := server.consume("rpc", 0)
	settle(t, brokers[1], brokers[0])
	replies := must[<-chan amqp.Delivery](t)(requester.Consume(replyTo, "", true, false, false, false, nil))
	requester.send("", "rpc", amqp.Publishing{ReplyTo: replyTo}, "ping")
	server.send("", expect(t, requests, "ping").ReplyTo, plain, "pong")
	expect(t, replies, "pong")
}

func TestFullQueueHoldsTheLinkAndPatternsLimitIt(t *testing.T) {
	t.Parallel()
	far := harness.Spawn(t, `queue = [{name = "shared.small", max_messages = 1}, {name = "private"}]`)
	near := harness.Spawn(t, linkTo(far, `queues = ["shared.*"]`))
	settle(t, far, near)
	sender, receiver := connect(t, near), connect(t, far)
	sender.send("", "private", plain, "stays")
	sender.send("", "shared.small", plain, "1", "2", "3")
	receiver.awaitReady("shared.small", 1)
	expect(t, receiver.consume("shared.small", 0), "1", "2", "3")
	receiver.awaitReady("private", 0)
}

func TestBothMayNameTheOther(t *testing.T) {
	brokers := mesh(t, 2, `queue = [{name = "q"}]`)
	brokers[0].Reload(`queue = [{name = "q"}]`, linkTo(brokers[1]))
	brokers[0].Restart()
	deliveries := connect(t, brokers[1]).consume("q", 0)
	connect(t, brokers[0]).send("", "q", plain, "a", "b")
	expect(t, deliveries, "a", "b")
}

func TestWrongLinksAreRefusedByName(t *testing.T) {
	p := harness.Spawn(t)
	p.Reload(linkTo(p))
	p.Restart()
	awaitLog(t, p, "cannot link with itself", 2)
	t.Setenv(mtls.Variable, strings.Repeat("another", 6))
	awaitLog(t, harness.Spawn(t, linkTo(p)), "different secrets", 1)
	awaitLog(t, p, "different secrets", 1)
}

// Each message is sent once. A consumer may see one again only if it is flagged, and once all have been
// acknowledged no broker may hold any.
func TestKillsLoseAndDoubleNothing(t *testing.T) {
	const group, perRound = "Consumer.a.VirtualTopic.t", 1500
	brokers := mesh(t, 3, `queue = [{name = "work"}]`)
	must[amqp.Queue](t)(connect(t, brokers[2]).QueueDeclare(group, true, false, false, false, nil))
	for _, p := range brokers[:2] {
		settle(t, brokers[2], p)
	}
	var sent []string
	for round := range 6 {
		// The victim is the sender's broker or the receiver's; no consumer acknowledges, so every copy can be counted.
		from, to := brokers[round%2], brokers[2]
		holder, sender := connect(t, to), connect(t, from)
		held := holder.consume("work", 0)
		var confirms []*amqp.DeferredConfirmation
		for range perRound {
			m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(len(sent)))}
			sent = append(sent, string(m.Body))
			for _, address := range [][2]string{{"", "work"}, {"amq.topic", "VirtualTopic.t"}} {
				confirms = append(confirms, must[*amqp.DeferredConfirmation](t)(sender.PublishWithDeferredConfirm(address[0], address[1], false, false, m)))
			}
		}
		if slices.ContainsFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
			t.Fatal("a message was refused")
		}
		victim := brokers[round%3]
		victim.Kill()
		victim.Start()
		_ = holder.Close()
		for range held {
		}
	}
	slices.Sort(sent)
	var checks sync.WaitGroup
	for _, queue := range []string{"work", group} {
		deliveries := connect(t, brokers[2]).consume(queue, 0)
		checks.Go(func() {
			var got []string
			for len(got) < len(sent) {
				select {
				case d := <-deliveries:
					got = append(got, string(d.Body))
				case <-time.After(harness.Patience):
					t.Errorf("%s got %d of %d", queue, len(got), len(sent))
					return
				}
			}
			if slices.Sort(got); !slices.Equal(got, sent) {
				t.Errorf("%s got %d different messages of %d", queue, len(slices.Compact(got)), len(sent))
			}
		})
	}
	checks.Wait()
	for _, p := range brokers[:2] {
		connect(t, p).awaitReady("work", 0)
	}
}
