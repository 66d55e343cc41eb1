//go:build linux

package audit

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/pabal-mq/pabal/test/stomp/client"
)

// stompClient is a connection of STOMP. It reads frames by itself, since here an error need not fail the test.
type stompClient struct {
	*actor
	conn   *client.Client
	frames chan client.Frame // closed at the end of the connection
	err    error             // why, once it is
	tx     bool
}

func openSTOMP(a *actor, addr string, headers ...string) (*stompClient, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &stompClient{actor: a, conn: client.New(a.t, socket), frames: make(chan client.Frame)}
	go c.read()
	c.conn.Write("CONNECT", "", append(headers, "accept-version:1.2", "host:/")...)
	if err := c.await("CONNECTED"); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *stompClient) read() {
	defer close(c.frames)
	for {
		f, err := c.conn.Read()
		if err == nil && f.Command == "ERROR" {
			err = errors.New(f.Header["message"] + ": " + f.Body)
		}
		if c.err = err; err != nil {
			return
		}
		c.frames <- f
	}
}

// await skips frames up to one with a command.
func (c *stompClient) await(command string) error {
	for f := range c.frames {
		if f.Command == command {
			return nil
		}
	}
	return c.err
}

func (c *stompClient) close() {
	c.conn.Close()
	_ = c.await("") // the reader ends with the error of a closed socket
}

func stompReceipts(a *actor, addr string) (sender, error) { return openSTOMP(a, addr) }

func stompTransactions(a *actor, addr string) (sender, error) {
	c, err := openSTOMP(a, addr)
	if err == nil {
		c.tx = true
	}
	return c, err
}

func (c *stompClient) send(drafts []*draft) (outcomes []outcome, err error) {
	if c.tx {
		return c.sendTogether(drafts)
	}
	for _, d := range drafts {
		c.write(d, "receipt:"+d.id)
	}
	for range drafts {
		if err := c.await("RECEIPT"); err != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, confirmed)
	}
	return outcomes, nil
}

func (c *stompClient) sendTogether(drafts []*draft) ([]outcome, error) {
	commit := c.transact(drafts)
	c.conn.Write("BEGIN", "", "transaction:t")
	for _, d := range drafts {
		c.write(d, "transaction:t")
	}
	if !commit {
		c.conn.Write("ABORT", "", "transaction:t")
		return all(refused, drafts), nil
	}
	c.conn.Write("COMMIT", "", "transaction:t", "receipt:t")
	if err := c.await("RECEIPT"); err != nil {
		return nil, err
	}
	return all(confirmed, drafts), nil
}

func (c *stompClient) write(d *draft, headers ...string) {
	to := "/exchange/" + d.exchange + "/" + d.key
	if d.exchange == "" {
		to = "/queue/" + d.key
	}
	headers = append(headers, "destination:"+to, fmt.Sprint("persistent:", !d.transient), fmt.Sprint("priority:", d.priority))
	if d.ttl > 0 {
		headers = append(headers, fmt.Sprint("expiration:", d.ttl.Milliseconds()))
	}
	for name, value := range d.headers {
		headers = append(headers, fmt.Sprint(name, ":", value))
	}
	c.conn.Write("SEND", d.id, headers...)
}

// stompConsumer consumes from a queue, or from the flow's durable subscription of that name.
func stompConsumer(a *actor, addr, queue string) (receiver, error) {
	var login []string
	headers := []string{"destination:/amq/queue/" + queue}
	for _, s := range a.flow.subscriptions {
		if s.Name == queue {
			login = []string{"client-id:" + s.ClientID}
			headers = []string{"destination:/topic/" + s.Topic, "activemq.subscriptionName:" + s.Name, "selector:" + s.Selector}
		}
	}
	c, err := openSTOMP(a, addr, login...)
	if err == nil {
		c.conn.Write("SUBSCRIBE", "", append(headers, "id:1", "ack:client-individual", fmt.Sprint("prefetch-count:", prefetch))...)
	}
	return c, err
}

func (c *stompClient) next(ctx context.Context) (delivery, error) {
	select {
	case <-ctx.Done():
		return delivery{}, ctx.Err()
	case f, open := <-c.frames:
		if !open {
			return delivery{}, c.err
		}
		return delivery{id: f.Body, redelivered: f.Header["redelivered"] == "true", settle: func(v verdict) error {
			if id := "id:" + f.Header["ack"]; v == acknowledge {
				c.conn.Write("ACK", "", id)
			} else {
				c.conn.Write("NACK", "", id, fmt.Sprint("requeue:", v == requeue))
			}
			return nil
		}}, nil
	}
}

// leave waits for the broker to hang up, after which the client id is free again.
func (c *stompClient) leave() error {
	defer c.close()
	c.conn.Write("DISCONNECT", "", "receipt:end")
	err := c.await("RECEIPT")
	_ = c.await("") // ends with the connection
	return err
}
