// Package importer imports a configuration of each old broker with the real binary, starts a broker on the result, and
// shows with a real client that it behaves as the old one did.
package importer

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// elsewhere matches the parts of the fixtures that would have the broker connect to another, or to a database.
var elsewhere = regexp.MustCompile(`(?s)<networkConnectors>.*</persistenceAdapter>|<cluster-connections>.*</bridges>`)

// convert imports a fixture, in which it first replaces some texts with others.
func convert(t *testing.T, fixture string, flags []string, replacements ...string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(harness.Root(t), "internal/importer/testdata", fixture, "*"))
	args := append([]string{"import"}, flags...)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		check(t, err)
		args = append(args, harness.File(t, strings.NewReplacer(replacements...).Replace(elsewhere.ReplaceAllString(string(content), ""))))
	}
	var report bytes.Buffer
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), args...)
	cmd.Stderr = &report
	toml, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s", err, &report)
	}
	return string(toml)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type client struct {
	*amqp.Channel
	t *testing.T
}

func connect(t *testing.T, b *harness.Broker, login, vhost string) client {
	t.Helper()
	conn, err := amqp.Dial("amqp://" + login + "@" + b.Addr() + "/" + vhost)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	check(t, err)
	check(t, ch.Confirm(false))
	return client{ch, t}
}

// offer reports whether the broker took a message.
func (c client) offer(exchange, key string, m amqp.Publishing) bool {
	c.t.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
	check(c.t, err)
	select {
	case <-confirm.Done():
	case <-time.After(harness.Patience):
		c.t.Fatalf("no answer to a send to %q", key)
	}
	return confirm.Acked()
}

func (c client) send(exchange, key, body string, headers amqp.Table) {
	c.t.Helper()
	if !c.offer(exchange, key, amqp.Publishing{Body: []byte(body), Headers: headers}) {
		c.t.Fatalf("%q was refused at %q", body, key)
	}
}

func (c client) next(queue, want string) (d amqp.Delivery) {
	c.t.Helper()
	harness.Eventually(c.t, want+" in "+queue, func() (ok bool) {
		var err error
		d, ok, err = c.Get(queue, false)
		check(c.t, err)
		return ok
	})
	if string(d.Body) != want {
		c.t.Fatalf("%s has %.20q, want %q", queue, d.Body, want)
	}
	return d
}

// holds takes all that a queue has.
func (c client) holds(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		check(c.t, c.next(queue, body).Ack(false))
	}
	if d, more, err := c.Get(queue, true); more || err != nil {
		c.t.Fatalf("%s has %q too (%v)", queue, d.Body, err)
	}
}

// fills sends three messages of 1,000 bytes, of which only two fit.
func (c client) fills(exchange, key string) {
	c.t.Helper()
	for i, want := range []bool{true, true, false} {
		if got := c.offer(exchange, key, amqp.Publishing{Body: make([]byte, 1000)}); got != want {
			c.t.Fatalf("message %d for %s: taken is %v", i+1, key, got)
		}
	}
}

// delays gives a message back, and returns it when it has come again.
func (c client) delays(queue, body string, least time.Duration) amqp.Delivery {
	c.t.Helper()
	d, began := c.next(queue, body), time.Now()
	check(c.t, d.Nack(false, true))
	if d = c.next(queue, body); time.Since(began) < least-10*time.Millisecond {
		c.t.Fatalf("it came back after %v, want %v", time.Since(began), least)
	}
	return d
}

// exists waits for a queue that the broker makes when it first needs it.
func exists(t *testing.T, b *harness.Broker, login, queue string, want bool) {
	t.Helper()
	harness.Eventually(t, "a change of "+queue, func() bool {
		name, password, _ := strings.Cut(login, ":")
		conn, err := amqp.DialConfig("amqp://"+b.Addr(), amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: password}}})
		check(t, err)
		defer conn.Close()
		ch, err := conn.Channel()
		check(t, err)
		_, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		return (err == nil) == want
	})
}

func TestJEUS(t *testing.T) {
	t.Parallel()
	b := harness.Start(t, convert(t, "jeus6", nil))
	c := connect(t, b, "anyone:anything", "")

	c.send("", "java:/jms/OrderQueue", "slow", nil)
	check(t, c.delays("OrderQueue", "slow", 1500*time.Millisecond).Ack(false))
	c.fills("", "jms/OrderQueue")

	c.send("", "Offers", "stale", nil)
	c.holds("Failed", "stale")

	c.send("amq.topic", "jms/가격", "kept", amqp.Table{"region": "서울"})
	c.send("amq.topic", "PriceTopic", "filtered", amqp.Table{"region": "부산"})
	list := harness.Run(t, "", nil, harness.Binary(t), "subscription", "list", "--url", "http://"+b.Addr())
	if !regexp.MustCompile(`prices +billing +PriceTopic +1 `).MatchString(list) {
		t.Errorf("the subscriber should have one message:\n%s", list)
	}

	_, err := c.Consume("Failed", "", false, false, false, false, nil)
	check(t, err)
	if _, err := c.Consume("Failed", "", false, false, false, false, nil); err == nil {
		t.Error("a queue without multiple-receiver took a second consumer")
	}
}

func TestEAP6(t *testing.T) {
	t.Parallel()
	c := connect(t, harness.Start(t, convert(t, "eap6", []string{"--profile", "full-ha"})), "app:secret", "")

	c.send("", "jms/queue/invoices", "other", amqp.Table{"kind": "memo"})
	c.send("", "jms/queue/invoices", "due", amqp.Table{"kind": "invoice"})
	check(t, c.delays("invoices", "due", 300*time.Millisecond).Nack(false, true))
	c.holds("java:/jms/queue/DLQ", "due")
	c.send("", "invoices", strings.Repeat("paged", 1000), amqp.Table{"kind": "invoice"})
	c.send("", "invoices", strings.Repeat("paged", 1000), amqp.Table{"kind": "invoice"})

	c.send("", "offers.today", "stale", nil)
	c.holds("ExpiryQueue", "stale")

	c.send("", "orders", "large", amqp.Table{"amount": 500})
	c.send("", "orders", "small", amqp.Table{"amount": 5})
	c.send("", "orders", "unknown", nil)
	c.holds("large", "large")
	c.holds("orders", "small", "unknown")
	c.holds("seen", "small", "unknown")
	c.fills("", "DLQ")
}

func TestWildFly(t *testing.T) {
	t.Parallel()
	b := harness.Start(t, convert(t, "wildfly", nil))
	c := connect(t, b, "app:secret", "")
	c.send("", "java:jboss/exported/jms/queue/tasks", "big", amqp.Table{"size": 11})
	c.send("", "queue/tasks", "little", amqp.Table{"size": 1})
	check(t, c.next("tasks", "little").Nack(false, true))
	exists(t, b, "app:secret", "DLQ", true)
	c.holds("DLQ", "little")
	c.holds("tasks")
}

func TestHornetQ(t *testing.T) {
	t.Parallel()
	b := harness.Start(t, convert(t, "hornetq", nil))
	clerk, staffer := connect(t, b, "clerk:hunter2-clerk", ""), connect(t, b, "staffer:hunter2-staff", "")
	clerk.send("", "/queue/salaries", "paid", nil)
	clerk.send("", "queue/memos", "hello", nil)
	staffer.holds("memos", "hello")
	if staffer.offer("", "salaries", amqp.Publishing{}) {
		t.Error("a wider security setting counted beside the best match")
	}
	if _, _, err := clerk.Get("memos", true); err == nil {
		t.Error("a role that may only send has consumed")
	}
}

func TestArtemis(t *testing.T) {
	t.Parallel()
	b := harness.Start(t, convert(t, "artemis", nil))
	c := connect(t, b, "app:secret", "")
	c.send("amq.topic", "events", "low", amqp.Table{"level": "low"})
	c.send("amq.topic", "events", "high", amqp.Table{"level": "high"})
	c.holds("audit", "high")
	c.send("", "work", "job", nil)
	for range 10 {
		check(t, c.next("workers", "job").Nack(false, true))
	}
	exists(t, b, "app:secret", "DLQ.workers", true)
	c.holds("DLQ.workers", "job")
}

func TestActiveMQ(t *testing.T) {
	t.Parallel()
	const login = "shop:hunter2-shop"
	b := harness.Start(t, strings.Replace(convert(t, "activemq", nil), `name = "shop"`, `name = "shop"`+"\naccess = 'monitor'", 1))
	c := connect(t, b, login, "")

	c.send("amq.topic", "Events.Sold", "sold", nil)
	check(t, c.delays("Group.A.Events.Sold", "sold", 500*time.Millisecond).Ack(false))

	c.send("", "orders.in", "eu", amqp.Table{"region": "EU"})
	c.send("", "orders.in", "rest", nil)
	c.offer("", "orders.in", amqp.Publishing{Body: []byte("urgent"), Priority: 9})
	c.offer("", "orders.in", amqp.Publishing{Body: []byte("stale"), Expiration: "1"})
	exists(t, b, login, "DLQ.orders.in", true)
	c.holds("DLQ.orders.in", "stale")
	c.holds("orders.eu", "eu")
	c.holds("orders.in", "urgent", "rest")

	_, err := c.QueueDeclare("scratch.1", true, false, false, false, nil)
	check(t, err)
	harness.Eventually(t, "the idle queue to go", func() bool {
		return !strings.Contains(harness.Run(t, "", nil, harness.Binary(t), "queue", "list", "--url", "http://"+login+"@"+b.Addr()), "scratch.1")
	})

	reader := connect(t, b, "reader:hunter2-reader", "")
	if reader.holds("orders.in"); reader.offer("", "orders.in", amqp.Publishing{}) {
		t.Error("a group that may only read has sent")
	}
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	old := harness.Start(t, "allow_anyone = true\n[[vhost]]\nname = 'old'\n[[queue]]\nvhost = 'old'\nname = 'orders'")
	connect(t, old, "guest:guest", "old").send("", "orders", "shovelled", nil)
	b := harness.Start(t, convert(t, "rabbitmq", nil, "127.0.0.1:1/", old.Addr()+"/"))
	c := connect(t, b, "shop:example", "shop")

	c.send("orders", "order.new", "refused", nil)
	check(t, c.next("task_queue", "refused").Reject(false))
	c.holds("failed", "refused")
	c.send("sorted", "", "thrice", amqp.Table{"retry.count": 3})
	c.send("sorted", "", "once", amqp.Table{"retry.count": 1})
	c.holds("failed", "thrice")
	c.fills("orders", "order.paid")

	c.send("amq.topic", "shop.open", "", nil)
	if c.offer("amq.topic", "bank.open", amqp.Publishing{}) {
		t.Error("the user has sent with a key outside its topic permission")
	}
	// An application goes on declaring what it always did.
	ops := connect(t, b, "ops:hunter2-ops", "shop")
	_, err := ops.QueueDeclare("failed", true, false, false, false, amqp.Table{"x-message-ttl": 60000})
	check(t, err)
	_, err = ops.QueueDeclare("replies", false, true, false, false, nil)
	check(t, err)

	exists(t, b, "ops:hunter2-ops", "orders", true)
	connect(t, b, "ops:hunter2-ops", "").holds("orders", "shovelled")
}
