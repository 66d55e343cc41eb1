// Package crash_test checks the promises that are about crashes, through a real AMQP client: a workload keeps a
// history of what the broker told it, and an audit compares that with what the broker holds afterwards.
package crash_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The routes of the workload. Each has a producer, and tests one promise.
const (
	work    = "work"    // a consumer acknowledges: nothing is lost
	fanOut  = "fan-out" // to left and right, whole or not at all; left's consumer never acknowledges
	batches = "batches" // in transactions of batchSize, whole or not at all
	poison  = "poison"  // a consumer rejects to dead: each message is in one of the two
	inbox   = "inbox"   // a consumer moves to outbox in a transaction: likewise

	left, right, dead, outbox = "left", "right", "dead", "outbox"

	batchSize = 3
)

var (
	routes = []string{work, fanOut, batches, poison, inbox}
	queues = []string{work, left, right, batches, poison, dead, inbox, outbox}
)

// id names a message. On one route, ids rise in the order of sending.
type id struct {
	route string
	n     int
}

// body has a length and a content that follow from the id.
func (m id) body() []byte {
	return []byte(strings.Repeat(fmt.Sprintf("%s %d ", m.route, m.n), 1+m.n*31%97))
}

func parseID(body []byte) (m id, intact bool) {
	_, err := fmt.Sscan(string(body), &m.route, &m.n)
	return m, err == nil && m.n >= 0 && string(body) == string(m.body())
}

type event int

const (
	confirmed event = iota // noted after the broker said so
	delivered              // likewise; on the routes work and fanOut
	acking                 // noted before the broker is told
)

type fact struct {
	event
	id
}

// history is what the clients saw, in order.
type history struct {
	mu       sync.Mutex
	facts    []fact
	confirms atomic.Int64
	rounds   int
}

func (h *history) note(e event, m id) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.facts = append(h.facts, fact{e, m})
	if e == confirmed {
		h.confirms.Add(1)
	}
}

func (h *history) soFar() []fact {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.facts
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return conn, ch
}

func declare(t testing.TB, url string) {
	t.Helper()
	_, ch := open(t, url)
	for _, name := range queues {
		var arguments amqp.Table
		if name == poison {
			arguments = amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
		}
		_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
		must(t, err)
	}
	must(t, ch.ExchangeDeclare(fanOut, "fanout", true, false, false, false, nil))
	must(t, ch.QueueBind(left, "", fanOut, false, nil))
	must(t, ch.QueueBind(right, "", fanOut, false, nil))
}

// start sets clients going, whose producers keep window messages unconfirmed. They run until the broker ends,
// which is what wait waits for.
func (h *history) start(t testing.TB, url string, window int) (wait func()) {
	t.Helper()
	var clients sync.WaitGroup
	first := h.rounds * batchSize * 100_000_000
	h.rounds++
	for _, route := range routes {
		_, ch := open(t, url)
		if route == batches {
			must(t, ch.Tx())
			clients.Go(func() { h.commitBatches(ch, first) })
		} else {
			must(t, ch.Confirm(false))
			clients.Go(func() { h.produce(ch, id{route, first}, window) })
		}
	}
	for queue, handle := range map[string]func(*amqp.Channel, amqp.Delivery){
		work: h.acknowledge, left: h.hold, poison: reject, inbox: move,
	} {
		_, ch := open(t, url)
		if queue == inbox {
			must(t, ch.Tx())
		}
		must(t, ch.Qos(100, 0, false))
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		must(t, err)
		clients.Go(func() {
			for d := range deliveries {
				handle(ch, d)
			}
		})
	}
	return clients.Wait
}

func publish(ch *amqp.Channel, route string, body []byte) (*amqp.DeferredConfirmation, error) {
	exchange := ""
	if route == fanOut {
		exchange = fanOut
	}
	return ch.PublishWithDeferredConfirm(exchange, route, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
}

func (h *history) produce(ch *amqp.Channel, m id, window int) {
	for pending := []*amqp.DeferredConfirmation(nil); ; m.n++ {
		confirm, err := publish(ch, m.route, m.body())
		if err != nil {
			return
		}
		if pending = append(pending, confirm); len(pending) == window {
			if !pending[0].Wait() {
				return
			}
			h.note(confirmed, id{m.route, m.n - window + 1})
			pending = pending[1:]
		}
	}
}

func (h *history) commitBatches(ch *amqp.Channel, first int) {
	for n := first; ; n += batchSize {
		for i := range batchSize {
			if _, err := publish(ch, batches, id{batches, n + i}.body()); err != nil {
				return
			}
		}
		if ch.TxCommit() != nil {
			return
		}
		h.note(confirmed, id{batches, n})
	}
}

// A consumer's error means that the broker has ended, which also ends its deliveries.

func (h *history) hold(_ *amqp.Channel, d amqp.Delivery) {
	m, _ := parseID(d.Body)
	h.note(delivered, m)
}

func (h *history) acknowledge(ch *amqp.Channel, d amqp.Delivery) {
	h.hold(ch, d)
	if m, intact := parseID(d.Body); intact { // a damaged one stays for the audit to find
		h.note(acking, m)
		_ = d.Ack(false)
	}
}

func reject(_ *amqp.Channel, d amqp.Delivery) { _ = d.Reject(false) }

func move(ch *amqp.Channel, d amqp.Delivery) {
	if _, err := publish(ch, outbox, d.Body); err == nil && d.Ack(false) == nil {
		_ = ch.TxCommit()
	}
}
