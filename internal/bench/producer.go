package bench

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
)

const (
	batchBytes = 64 << 10
	answered   = -1
)

// producer is one goroutine that sends what its window and its rate allow, then reads confirms, in turn.
type producer struct {
	*conn
	ledger   *ledger
	window   int           // no confirms if zero
	interval time.Duration // between messages
	head     []byte        // the method and header frames of every message
	body     []byte

	due         time.Duration   // when the next message may go
	oldest      uint64          // the delivery tag of unconfirmed[0]
	unconfirmed []time.Duration // when each was sent, or answered
	latency     histogram
}

func (r *run) newProducer(c *conn, _ int) (*producer, error) {
	var properties wire.Properties
	if !r.Transient {
		properties[wire.DeliveryMode] = []byte{wire.Persistent}
	}
	head := wire.AppendMethod(nil, channel, &wire.BasicPublish{Exchange: r.exchange(), RoutingKey: r.key})
	p := &producer{
		conn: c, ledger: r.ledger, window: r.Window, body: bytes.Clone(r.ledger.body), oldest: 1, latency: newHistogram(),
		head: wire.AppendContentHeader(head, channel, r.Size, properties.Append(nil)),
	}
	if r.Rate > 0 {
		p.interval = time.Second * time.Duration(r.Producers) / time.Duration(r.Rate)
	}
	if p.window == 0 {
		return p, nil
	}
	_, err := c.call(&wire.ConfirmSelect{}, wire.ConfirmSelectOk)
	return p, err
}

// run sends until sending ends or enough have been sent, and waits for the last confirms.
func (p *producer) run(sending context.Context) error {
	p.due = p.ledger.now()
	for sending.Err() == nil && p.fill() {
		if err := p.pause(); err != nil {
			return err
		}
	}
	err := p.flush()
	for err == nil && len(p.unconfirmed) > 0 {
		err = p.read(patience)
	}
	return err
}

// pause sends the batch, and reads confirms while the window is full or the next message is not due.
func (p *producer) pause() error {
	if err := p.flush(); err != nil {
		return err
	}
	if p.full() {
		return p.read(patience)
	}
	if early := p.due - p.ledger.now(); early > 0 {
		if err := p.read(min(early, time.Second/10)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return nil
}

func (p *producer) full() bool { return p.window > 0 && len(p.unconfirmed) == p.window }

// fill encodes a batch, and reports whether messages are left to send.
func (p *producer) fill() bool {
	for now := p.ledger.now(); len(p.out) < batchBytes && !p.full() && p.due <= now; p.due += p.interval {
		number, ok := p.ledger.claim()
		if !ok {
			return false
		}
		stamp(p.body, number, now)
		p.out = append(p.out, p.head...)
		for part := range slices.Chunk(p.body, p.frameBytes-wire.FrameOverheadBytes) {
			p.out = wire.AppendFrame(p.out, wire.Frame{Type: wire.BodyFrame, Channel: channel, Payload: part})
		}
		p.ledger.sent.Add(1)
		if p.window > 0 {
			p.unconfirmed = append(p.unconfirmed, now)
		}
	}
	return true
}

// read waits at most so long for a frame, and handles all that came with it.
func (p *producer) read(wait time.Duration) error {
	_ = p.socket.SetReadDeadline(time.Now().Add(wait))
	for first := true; first || p.ready(); first = false {
		_, m, err := p.next()
		if err != nil {
			return err
		}
		switch m := m.(type) {
		case *wire.BasicAck:
			p.confirm(m)
		case *wire.BasicNack:
			return errors.New("the broker refused a message; does a policy limit the queue?")
		}
	}
	return nil
}

func (p *producer) confirm(ack *wire.BasicAck) {
	first, last := uint64(0), ack.DeliveryTag-p.oldest
	if last >= uint64(len(p.unconfirmed)) {
		return
	}
	if !ack.Multiple {
		first = last
	}
	now := p.ledger.now()
	for i := first; i <= last; i++ {
		if sent := p.unconfirmed[i]; sent != answered {
			p.latency.record(now - sent)
			p.unconfirmed[i] = answered
		}
	}
	for len(p.unconfirmed) > 0 && p.unconfirmed[0] == answered {
		p.unconfirmed, p.oldest = p.unconfirmed[1:], p.oldest+1
	}
}
