//go:build linux

package audit

import (
	"cmp"
	"context"

	amqp10 "github.com/Azure/go-amqp"
)

// amqp10Client is a connection of AMQP 1.0, with one link.
type amqp10Client struct {
	*actor
	conn     *amqp10.Conn
	sender   *amqp10.Sender
	receiver *amqp10.Receiver
}

func openAMQP10(a *actor, addr string, attach func(*amqp10Client, *amqp10.Session) error) (*amqp10Client, error) {
	conn, err := amqp10.Dial(a.ctx, "amqp://"+addr, &amqp10.ConnOptions{SASLType: amqp10.SASLTypeAnonymous()})
	if err != nil {
		return nil, err
	}
	c := &amqp10Client{actor: a, conn: conn}
	session, err := conn.NewSession(a.ctx, nil)
	if err == nil {
		err = attach(c, session)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *amqp10Client) close() { _ = c.conn.Close() } // it may have ended already

// amqp10Sender sends through the anonymous relay.
func amqp10Sender(a *actor, addr string) (sender, error) {
	return openAMQP10(a, addr, func(c *amqp10Client, s *amqp10.Session) (err error) {
		c.sender, err = s.NewSender(a.ctx, "", nil)
		return err
	})
}

func (c *amqp10Client) send(drafts []*draft) (outcomes []outcome, err error) {
	var receipts []amqp10.SendReceipt
	for _, d := range drafts {
		to := "/exchanges/" + d.exchange + "/" + d.key
		if d.exchange == "" {
			to = "/queues/" + d.key
		}
		receipt, err := c.sender.SendWithReceipt(c.ctx, &amqp10.Message{
			Header:     &amqp10.MessageHeader{Durable: !d.transient, Priority: d.priority, TTL: d.ttl},
			Properties: &amqp10.MessageProperties{To: &to}, ApplicationProperties: d.headers, Data: [][]byte{[]byte(d.id)},
		}, nil)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(c.ctx)
		if err != nil {
			return outcomes, err
		}
		if _, accepted := state.(*amqp10.StateAccepted); accepted {
			outcomes = append(outcomes, confirmed)
		} else {
			outcomes = append(outcomes, refused)
		}
	}
	return outcomes, nil
}

func amqp10Consumer(a *actor, addr, queue string) (receiver, error) {
	return openAMQP10(a, addr, func(c *amqp10Client, s *amqp10.Session) (err error) {
		c.receiver, err = s.NewReceiver(a.ctx, "/queues/"+queue, &amqp10.ReceiverOptions{Credit: prefetch})
		return err
	})
}

func (c *amqp10Client) next(ctx context.Context) (delivery, error) {
	m, err := c.receiver.Receive(ctx, nil)
	if err != nil {
		return delivery{}, err
	}
	body, _ := m.Value.(string) // or else it is data
	d := delivery{id: cmp.Or(body, string(m.GetData())), redelivered: m.Header == nil || !m.Header.FirstAcquirer}
	d.settle = func(v verdict) error {
		switch v {
		case acknowledge:
			return c.receiver.AcceptMessage(c.ctx, m)
		case reject:
			return c.receiver.RejectMessage(c.ctx, m, nil)
		}
		return c.receiver.ReleaseMessage(c.ctx, m)
	}
	return d, nil
}

func (c *amqp10Client) leave() error {
	defer c.close()
	return c.receiver.Close(c.ctx)
}
