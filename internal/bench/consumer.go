package bench

import (
	"time"

	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
)

const consumerTag = "bench"

// consumer is one goroutine that checks deliveries, and acknowledges all that one read brought together.
type consumer struct {
	*conn
	ledger  *ledger
	queue   int
	autoAck bool
	latency histogram

	now       time.Duration // of the latest read
	tag       uint64        // of the delivery that is arriving
	bodyBytes uint64
	body      []byte
	complete  uint64 // the tag of the latest whole delivery, unless it has been acknowledged
}

func (r *run) newConsumer(c *conn, number int) (*consumer, error) {
	queue := number % len(r.queues)
	if _, err := c.call(&wire.BasicQos{PrefetchCount: uint16(r.Prefetch)}, wire.BasicQosOk); err != nil {
		return nil, err
	}
	_, err := c.call(&wire.BasicConsume{Queue: r.queues[queue], ConsumerTag: consumerTag, NoAck: r.AutoAck}, &wire.BasicConsumeOk{})
	return &consumer{conn: c, ledger: r.ledger, queue: queue, autoAck: r.AutoAck, latency: newHistogram(), now: r.ledger.now()}, err
}

// cancel makes run return, after what is on its way. Another goroutine may call it.
func (c *consumer) cancel() error {
	_ = c.socket.SetDeadline(time.Now().Add(patience))
	_, err := c.socket.Write(wire.AppendMethod(nil, channel, &wire.BasicCancel{ConsumerTag: consumerTag}))
	return err
}

func (c *consumer) run() error {
	for {
		frame, m, err := c.take()
		if err != nil {
			return err
		}
		switch m := m.(type) {
		case *wire.BasicDeliver:
			c.tag = m.DeliveryTag
		case *wire.BasicCancelOk:
			return c.acknowledge()
		case nil:
			if err := c.content(frame); err != nil {
				return err
			}
		}
	}
}

func (c *consumer) take() (wire.Frame, wire.Method, error) {
	if c.ready() {
		return c.next()
	}
	if err := c.acknowledge(); err != nil {
		return wire.Frame{}, nil, err
	}
	defer func() { c.now = c.ledger.now() }()
	return c.next()
}

func (c *consumer) content(frame wire.Frame) (err error) {
	switch frame.Type {
	case wire.HeaderFrame:
		c.body = c.body[:0]
		c.bodyBytes, _, err = wire.ParseContentHeader(frame.Payload)
	case wire.BodyFrame:
		c.body = append(c.body, frame.Payload...)
	default:
		return nil
	}
	if err == nil && uint64(len(c.body)) >= c.bodyBytes {
		c.complete = c.tag
		if sent, first := c.ledger.arrive(c.body, c.queue, c.now); first {
			c.latency.record(c.now - sent)
		}
	}
	return err
}

func (c *consumer) acknowledge() error {
	if c.complete != 0 && !c.autoAck {
		c.out = (&wire.BasicAck{DeliveryTag: c.complete, Multiple: true}).Append(c.out, channel)
		c.complete = 0
	}
	return c.flush()
}
