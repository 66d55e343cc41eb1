// Package amqp_test drives the broker with AMQP 0-9-1 clients that others wrote.
package amqp_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// client is a channel whose helpers fail the test on any error.
type client struct {
	*amqp.Channel
	t      *testing.T
	url    string
	conn   *amqp.Connection
	closed chan *amqp.Error
}

// start runs the test in parallel on a broker of its own, and connects to it.
func start(t *testing.T, toml ...string) *client {
	t.Helper()
	t.Parallel()
	return dial(t, harness.Start(t, toml...).AMQP())
}

func dial(t *testing.T, url string) *client {
	t.Helper()
	return dialWith(t, url, amqp.Config{})
}

func dialWith(t *testing.T, url string, config amqp.Config) *client {
	t.Helper()
	conn, err := amqp.DialConfig(url, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return (&client{t: t, url: url, conn: conn}).channel()
}

// channel opens another channel on the same connection.
func (c *client) channel() *client {
	c.t.Helper()
	ch, err := c.conn.Channel()
	c.must(err)
	return &client{ch, c.t, c.url, c.conn, ch.NotifyClose(make(chan *amqp.Error, 1))}
}

// other opens another connection to the same broker.
func (c *client) other() *client {
	c.t.Helper()
	return dial(c.t, c.url)
}

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// queue declares a durable queue.
func (c *client) queue(name string, arguments amqp.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(name, true, false, false, false, arguments)
	c.must(err)
}

// exchange declares a durable exchange.
func (c *client) exchange(name, kind string, arguments amqp.Table) {
	c.t.Helper()
	c.must(c.ExchangeDeclare(name, kind, true, false, false, false, arguments))
}

// bound declares a durable queue and binds it.
func (c *client) bound(queue, exchange, key string, arguments amqp.Table) {
	c.t.Helper()
	c.queue(queue, nil)
	c.must(c.QueueBind(queue, key, exchange, false, arguments))
}

// publish sends a message, and returns whether the broker confirmed it.
func (c *client) publish(exchange, key string, m amqp.Publishing) bool {
	c.t.Helper()
	c.must(c.Confirm(false))
	confirmation, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
	c.must(err)
	receive(c.t, confirmation.Done())
	return confirmation.Acked()
}

// route sends a message that must be confirmed.
func (c *client) route(exchange, key string, m amqp.Publishing) {
	c.t.Helper()
	if !c.publish(exchange, key, m) {
		c.t.Fatalf("the message %.20q was not confirmed", m.Body)
	}
}

// send puts persistent messages on a queue.
func (c *client) send(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.route("", queue, text(body))
	}
}

func text(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

func withHeaders(body string, headers amqp.Table) amqp.Publishing {
	m := text(body)
	m.Headers = headers
	return m
}

// consume starts a consumer that must acknowledge.
func (c *client) consume(queue string, arguments amqp.Table) <-chan amqp.Delivery {
	c.t.Helper()
	deliveries, err := c.Consume(queue, "", false, false, false, false, arguments)
	c.must(err)
	return deliveries
}

// expect receives messages with the given bodies, in order, and returns the last.
func (c *client) expect(deliveries <-chan amqp.Delivery, bodies ...string) (d amqp.Delivery) {
	c.t.Helper()
	for _, body := range bodies {
		if d = receive(c.t, deliveries); string(d.Body) != body {
			c.t.Fatalf("received %.50q, want %.50q", d.Body, body)
		}
	}
	return d
}

// get waits for a message, and leaves it unacknowledged.
func (c *client) get(queue string) (d amqp.Delivery) {
	c.t.Helper()
	harness.Eventually(c.t, "a message on "+queue, func() (ok bool) {
		var err error
		d, ok, err = c.Get(queue, false)
		c.must(err)
		return ok
	})
	return d
}

// drain checks that a queue comes to hold exactly these messages, and removes them.
func (c *client) drain(queue string, bodies ...string) {
	c.t.Helper()
	c.awaitReady(queue, len(bodies))
	var got []string
	for {
		d, ok, err := c.Get(queue, true)
		if c.must(err); !ok {
			break
		}
		got = append(got, string(d.Body))
	}
	if !slices.Equal(got, bodies) {
		c.t.Fatalf("%s held %q, want %q", queue, got, bodies)
	}
}

func (c *client) inspect(queue string) amqp.Queue {
	c.t.Helper()
	q, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	c.must(err)
	return q
}

func (c *client) awaitReady(queue string, n int) {
	c.t.Helper()
	harness.Eventually(c.t, "the expected number of messages on "+queue, func() bool { return c.inspect(queue).Messages == n })
}

// awaitGone waits until a queue does not exist. It asks with a delete that cannot succeed on a queue that holds
// a message, because a passive declare would count as use.
func (c *client) awaitGone(queue string) {
	c.t.Helper()
	harness.Eventually(c.t, queue+" to be deleted", func() bool {
		_, err := c.channel().QueueDelete(queue, false, true, false)
		return err == nil
	})
}

// refused checks that err is the broker's, with a code and words in its text.
func refused(t *testing.T, err error, code int, words ...string) {
	t.Helper()
	e, ok := errors.AsType[*amqp.Error](err)
	if !ok || e == nil || e.Code != code {
		t.Fatalf("got %v, want error %d", err, code)
	}
	for _, word := range words {
		if !strings.Contains(e.Reason, word) {
			t.Errorf("%q does not say %q", e.Reason, word)
		}
	}
}

// expectClose waits for the broker to close the channel.
func (c *client) expectClose(code int, words ...string) {
	c.t.Helper()
	refused(c.t, receive(c.t, c.closed), code, words...)
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("no %T came", v)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}
