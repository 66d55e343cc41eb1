//go:build linux

package audit

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

const prefetch = 8

// amqpClient is a connection of AMQP 0-9-1, with one channel.
type amqpClient struct {
	*actor
	socket     net.Conn
	conn       *amqp.Connection
	ch         *amqp.Channel
	closed     chan *amqp.Error
	returns    chan amqp.Return
	deliveries <-chan amqp.Delivery
	tx         bool
}

func dialAMQP(a *actor, addr string) (c *amqpClient, err error) {
	c = &amqpClient{actor: a}
	c.conn, err = amqp.DialConfig("amqp://guest:guest@"+addr+"/", amqp.Config{Dial: func(network, addr string) (_ net.Conn, err error) {
		c.socket, err = net.Dial(network, addr)
		return c.socket, err
	}})
	if err != nil {
		return nil, err
	}
	if c.ch, err = c.conn.Channel(); err != nil {
		c.close()
		return nil, err
	}
	c.closed, c.returns = c.ch.NotifyClose(make(chan *amqp.Error, 1)), c.ch.NotifyReturn(make(chan amqp.Return, 1024))
	return c, nil
}

// openAMQP connects, and prepares the channel.
func openAMQP(a *actor, addr string, prepare func(*amqpClient) error) (*amqpClient, error) {
	c, err := dialAMQP(a, addr)
	if err != nil {
		return nil, err
	}
	if err := prepare(c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *amqpClient) close() { _ = c.conn.Close() } // it may have ended already

// cause prefers the broker's reason for closing the channel to a call's "not open".
func (c *amqpClient) cause(err error) error {
	if err == nil || !c.ch.IsClosed() {
		return err
	}
	if reason := <-c.closed; reason != nil {
		return reason
	}
	return err
}

// roundTrip returns when the broker has dealt with all that was sent on the channel.
func (c *amqpClient) roundTrip() error { return c.ch.Qos(prefetch, 0, false) }

func amqpConfirms(a *actor, addr string) (sender, error) {
	return openAMQP(a, addr, func(c *amqpClient) error { return c.ch.Confirm(false) })
}

func amqpTransactions(a *actor, addr string) (sender, error) {
	return openAMQP(a, addr, func(c *amqpClient) error {
		c.tx = true
		return c.ch.Tx()
	})
}

func (c *amqpClient) declare() (err error) {
	if c.flow.declares != "" {
		_, err = c.ch.QueueDeclare(c.flow.declares, true, false, false, false, nil)
	}
	return err
}

func (c *amqpClient) send(drafts []*draft) (outcomes []outcome, err error) {
	commit := c.tx && c.transact(drafts)
	if err := c.declare(); err != nil {
		return nil, c.cause(err)
	}
	var confirms []*amqp.DeferredConfirmation
	for _, d := range drafts {
		m := amqp.Publishing{Body: []byte(d.id), Headers: d.headers, Priority: d.priority, DeliveryMode: amqp.Persistent}
		if d.transient {
			m.DeliveryMode = amqp.Transient
		}
		if d.ttl > 0 {
			m.Expiration = strconv.FormatInt(d.ttl.Milliseconds(), 10)
		}
		confirm, err := c.ch.PublishWithDeferredConfirm(d.exchange, d.key, len(d.must) > 0, false, m)
		if err != nil {
			return nil, c.cause(err)
		}
		confirms = append(confirms, confirm)
	}
	if c.tx {
		outcomes, err = c.finish(drafts, commit)
	} else {
		outcomes, err = c.await(confirms)
	}
	returned := map[string]bool{}
	for len(c.returns) > 0 {
		returned[string((<-c.returns).Body)] = true
	}
	for i := range outcomes {
		if returned[drafts[i].id] {
			outcomes[i] = refused
		}
	}
	return outcomes, c.cause(err)
}

// await tells a nack from the end of the channel, which the client reports as one.
func (c *amqpClient) await(confirms []*amqp.DeferredConfirmation) (outcomes []outcome, err error) {
	for _, confirm := range confirms {
		switch {
		case confirm.Wait():
			outcomes = append(outcomes, confirmed)
		case c.ch.IsClosed():
			return outcomes, amqp.ErrClosed
		default:
			outcomes = append(outcomes, refused)
		}
	}
	return outcomes, nil
}

func (c *amqpClient) finish(drafts []*draft, commit bool) ([]outcome, error) {
	if err := c.roundTrip(); err != nil || !commit { // the sends are routed, and their queues have time to go
		return all(refused, drafts), cmp.Or(err, c.ch.TxRollback())
	}
	err := c.cause(c.ch.TxCommit())
	if reason, ok := errors.AsType[*amqp.Error](err); ok && reason.Server && reason.Recover {
		return all(refused, drafts), err
	}
	if err != nil {
		return nil, err
	}
	return all(confirmed, drafts), nil
}

func amqpConsumer(a *actor, addr, queue string) (receiver, error) {
	return openAMQP(a, addr, func(c *amqpClient) (err error) {
		if err = c.ch.Qos(prefetch, 0, false); err == nil {
			c.deliveries, err = c.ch.Consume(queue, "", false, false, false, false, nil)
		}
		return err
	})
}

func (c *amqpClient) next(ctx context.Context) (delivery, error) {
	select {
	case <-ctx.Done():
		return delivery{}, ctx.Err()
	case d, open := <-c.deliveries:
		if !open {
			return delivery{}, c.cause(errCancelled)
		}
		return delivery{id: string(d.Body), redelivered: d.Redelivered, settle: func(v verdict) error {
			if v == acknowledge {
				return d.Ack(false)
			}
			return d.Nack(false, v == requeue)
		}}, nil
	}
}

// leave hangs up without a word every other time.
func (c *amqpClient) leave() error {
	defer c.close()
	err := c.cause(c.roundTrip())
	if c.random.IntN(2) == 0 {
		_ = c.socket.Close() // it may have ended already
	}
	return err
}
