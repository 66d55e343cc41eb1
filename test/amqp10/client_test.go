// Package amqp10_test drives the broker through other projects' AMQP 1.0 clients.
package amqp10_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"

	"github.com/pabal-mq/pabal/test/harness"
)

type client struct {
	t       *testing.T
	ctx     context.Context
	conn    *amqp.Conn
	session *amqp.Session
}

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func connect(t *testing.T, b *harness.Broker, options *amqp.ConnOptions) *client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	c := &client{t: t, ctx: ctx}
	var err error
	c.conn, err = amqp.Dial(ctx, b.AMQP(), options)
	c.must(err)
	t.Cleanup(func() { _ = c.conn.Close() })
	c.session, err = c.conn.NewSession(ctx, nil)
	c.must(err)
	return c
}

func start(t *testing.T, toml ...string) (*harness.Broker, *client) {
	t.Helper()
	b := harness.Start(t, toml...)
	return b, connect(t, b, nil)
}

func (c *client) sender(address string, options *amqp.SenderOptions) *amqp.Sender {
	c.t.Helper()
	s, err := c.session.NewSender(c.ctx, address, options)
	c.must(err)
	return s
}

func durable(body string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{[]byte(body)}}
}

func (c *client) publish(address string, messages ...*amqp.Message) {
	c.t.Helper()
	s := c.sender(address, nil)
	for _, m := range messages {
		c.must(s.Send(c.ctx, m, nil))
	}
	c.must(s.Close(c.ctx))
}

func (c *client) send(address string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.publish(address, durable(body))
	}
}

type receiver struct {
	*client
	*amqp.Receiver
}

func (c *client) receiver(address string, options *amqp.ReceiverOptions) receiver {
	c.t.Helper()
	r, err := c.session.NewReceiver(c.ctx, address, options)
	c.must(err)
	return receiver{c, r}
}

// gets returns the next message, unsettled.
func (r receiver) gets(body string) *amqp.Message {
	r.t.Helper()
	m, err := r.Receive(r.ctx, nil)
	r.must(err)
	if string(m.GetData()) != body {
		r.t.Fatalf("got %.50q, want %.50q", m.GetData(), body)
	}
	return m
}

func (r receiver) accepts(bodies ...string) {
	r.t.Helper()
	for _, body := range bodies {
		r.must(r.AcceptMessage(r.ctx, r.gets(body)))
	}
}

// holds checks all that a queue has, and takes it.
func (c *client) holds(address string, bodies ...string) {
	c.t.Helper()
	c.send(address, "last")
	r := c.receiver(address, nil)
	r.accepts(append(bodies, "last")...)
	c.must(r.Close(c.ctx))
}

func refused(t *testing.T, err error, condition amqp.ErrCond, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), string(condition)) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, condition, text)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}
