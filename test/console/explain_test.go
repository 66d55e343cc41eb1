package console

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/manage"
	"github.com/pabal-mq/pabal/test/harness"
)

// explains waits until the API gives a cause, and checks its sentence and remedy there and on the queue's page. In
// want, # stands for any number.
func (s *site) explains(queue string, cause manage.Cause, want string) admin.Finding {
	s.t.Helper()
	var findings []admin.Finding
	is := func(f admin.Finding) bool { return f.Cause == cause }
	harness.Eventually(s.t, string(cause)+" in "+queue, func() bool {
		findings = call(s, admin.Explain, admin.Named{Name: queue}).Findings
		return slices.ContainsFunc(findings, is)
	})
	f := findings[slices.IndexFunc(findings, is)]
	sentence := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(want), "#", `\d+`))
	for _, got := range []string{f.Text + " " + f.Remedy, s.login("grafana").get("/queues/" + queue).text()} {
		if !sentence.MatchString(strings.ReplaceAll(got, "`", "")) {
			s.t.Errorf("%q is not in: %s", want, got)
		}
	}
	return f
}

func TestHealthyQueueGivesNoAlarm(t *testing.T) {
	s := start(t)
	c, v := s.connect("shop"), s.login("ops")
	c.declare("orders", nil)
	v.get("/queues/orders").says("Nothing is stuck. The queue is empty, and has no consumer.")
	deliveries := c.consume("orders", "worker", 10)
	c.send("orders", 100)
	for i := range 100 {
		if e := call(s, admin.Explain, admin.Named{Name: "orders"}); !e.Healthy {
			t.Fatalf("after %d messages: %+v", i, e)
		}
		s.ok(s.next(deliveries).Ack(false))
	}
	harness.Eventually(t, "the last acknowledgement", func() bool { return s.queue("orders").Acknowledged == 100 })
	v.get("/queues/orders").says("Nothing is stuck. 1 consumer waits for messages.")
	v.get("/").says("Nothing needs attention.")
}

func TestExplainsWhatDeliversNothing(t *testing.T) {
	s := start(t, "[[subscription]]", `client_id = "crm"`, `name = "all"`, `topic = "news"`)
	c := s.connect("shop")
	c.declare("q", nil)
	c.send("q", 3)
	s.awaitReady("q", 3)
	s.explains("q", manage.NoConsumer, "3 messages wait, and the queue has no consumer. Start a consumer.")
	s.login("ops").post("/queues/q/pause").says("Resume")
	s.explains("q", manage.Paused, "The queue is paused, and 3 messages wait. Resume it")
	s.login("grafana").get("/queues/q").omits("Resume it when its consumers are ready: pabal queue resume. Resume")
	s.login("ops").get("/queues/q").says("Resume it when its consumers are ready: pabal queue resume. Resume")
	s.login("ops").post("/queues/q/resume")
	s.next(c.consume("q", "slow-worker", 1))
	s.explains("q", manage.PrefetchFull,
		"2 messages wait, because every consumer is at its prefetch limit. “slow-worker” at 127.0.0.1:# holds 1, and has had message # for # s.")

	c.ok(c.Publish("amq.topic", "news", false, false, order()))
	s.awaitReady("amq.sub.crm/all", 1)
	s.login("ops").get("/queues/amq.sub.crm%2Fall").says("Its subscriber is offline.")

	c.declare("delay", amqp.Table{"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "amq.direct"})
	c.send("delay", 1)
	if s.explains("delay", manage.AwaitsExpiry, "1 message waits to expire, and will then go to the dead-letter exchange.").Alarm {
		t.Error("a queue that delays messages gives an alarm")
	}
}

func TestExplainsFailures(t *testing.T) {
	s := start(t, "[[policy]]", `pattern = "patient"`, `redelivery_delay = "1h"`)
	c := s.connect("shop")
	c.declare("patient", nil)
	c.send("patient", 1)
	s.ok(s.next(c.consume("patient", "a", 1)).Reject(true))
	s.explains("patient", manage.RetryDelay, "1 failed message waits for the retry delay. The next try is in # min.")

	c.declare("loop", nil)
	c.send("loop", 1)
	deliveries := c.consume("loop", "b", 1)
	for range 4 {
		s.ok(s.next(deliveries).Reject(true))
	}
	s.next(deliveries)
	s.explains("loop", manage.PoisonMessage, "Message # has failed 4 times, and keeps coming back. Nothing ends this loop. Set delivery_limit")
	s.login("ops").get("/queues/loop").says("Show the message", "Change the limit")

	c.reject("payments", "dead", 2)
	s.explains("dead", manage.HoldsDeadLetters, "2 messages wait here after being dead-lettered")
}

func TestExplainsWhatKeepsMessagesOut(t *testing.T) {
	s := start(t, "[[queue]]", `name = "small"`, "max_messages = 2", `overflow = "block"`)
	s.connect("blocked").send("small", 3)
	s.explains("small", manage.ProducersBlocked, "Producers are blocked, because the queue is at its limit, max_messages = 2.")

	c := s.connect("shop")
	c.declare("strict", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c.send("strict", 2)
	s.explains("strict", manage.SendsRefused, "The queue is at its limit, max_messages = 1, and has refused 1 send.")
	s.login("ops").get("/queues/strict").says("Change the limit")
	s.login("ops").get("/queues/small").omits("Change the limit") // that is done in the file

	c.declare("bound", nil)
	s.ok(c.QueueBind("bound", "order.paid", "amq.direct", false, nil))
	s.ok(c.Publish("amq.direct", "oder.paid", false, false, order()))
	s.explains("bound", manage.MatchNoBinding, "1 message sent to the exchange “amq.direct” matched no binding. The last had the key “oder.paid”, # s ago.")
}

func TestExplainsAFullStore(t *testing.T) {
	s := start(t, "[journal]", `file_size = "64KiB"`, "max_files = 4")
	c := s.connect("shop")
	c.declare("q", nil)
	for range 30 {
		s.ok(c.Publish("", "q", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 10_000)}))
	}
	s.explains("q", manage.ProducersBlocked, "Producers are blocked, because the store is full. Drain or purge")
	s.login("ops").get("/").says("the store is full")
	s.login("ops").get("/queues/q").says("Who holds the disk")
}

func TestExplainsDamage(t *testing.T) {
	s := start(t)
	c := s.connect("shop")
	c.declare("q", nil)
	c.send("q", 2)
	s.awaitReady("q", 2)
	s.Stop()
	paths, _ := filepath.Glob(filepath.Join(s.Data(), "*"))
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, order().Body) {
			s.ok(os.WriteFile(path, bytes.Replace(content, []byte("TEA-200"), []byte("TEA-201"), 1), 0o600))
		}
	}
	s.Restart()
	s.connect("shop").consume("q", "worker", 10)
	s.explains("q", manage.DamagedMessages, "damaged, and will not be delivered. The log names the file.")
}
