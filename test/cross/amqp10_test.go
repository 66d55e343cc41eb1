//go:build interop

package cross_test

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"github.com/pabal-mq/pabal/test/harness"
)

type party10 struct {
	t        testing.TB
	ctx      context.Context
	session  *amqp.Session
	receiver *amqp.Receiver
	replies  *string
	last     *amqp.Message
}

func connect10(t testing.TB, url string) party {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	conn, err := amqp.Dial(ctx, url, nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	must(t, err)
	return &party10{t: t, ctx: ctx, session: session}
}

func address10(destination string) string {
	return strings.Replace(destination, "/topic/", "topic://", 1)
}

func (p *party10) send(destination string, l letter) string {
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: l.Persistent, Priority: uint8(l.Priority), TTL: time.Duration(l.TTL) * time.Millisecond},
		Properties: &amqp.MessageProperties{
			MessageID: l.ID, CorrelationID: l.CorrelationID, Subject: &l.Type, GroupID: &l.Group, ReplyTo: p.replies,
		},
		ApplicationProperties: typed(l.Properties), Value: l.Text,
	}
	if l.Bytes != nil {
		m.Value, m.Data = nil, [][]byte{l.Bytes}
	} else if l.Map != nil {
		m.Value = typed(l.Map)
	}
	sender, err := p.session.NewSender(p.ctx, address10(destination), nil)
	must(p.t, err)
	must(p.t, sender.Send(p.ctx, m, nil))
	must(p.t, sender.Close(p.ctx))
	return l.ID
}

func (p *party10) open(address string, options *amqp.ReceiverOptions) {
	var err error
	p.receiver, err = p.session.NewReceiver(p.ctx, address, options)
	must(p.t, err)
}

func (p *party10) listen(destination, selector string) {
	p.open(address10(destination), &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}})
}

func (p *party10) listenForReplies() {
	p.open("", &amqp.ReceiverOptions{DynamicAddress: true})
	p.replies = new(p.receiver.Address())
}

func (p *party10) receive() letter {
	m, err := p.receiver.Receive(p.ctx, nil)
	must(p.t, err)
	_ = p.receiver.AcceptMessage(p.ctx, m) // the application has the message either way
	text := func(field *string) string { return *cmp.Or(field, new("")) }
	l := letter{
		Properties: m.ApplicationProperties, Type: text(m.Properties.Subject), Group: text(m.Properties.GroupID),
		Priority: int(m.Header.Priority), Persistent: m.Header.Durable, TTL: m.Header.TTL.Milliseconds(),
	}
	l.ID, _ = m.Properties.MessageID.(string)
	l.CorrelationID, _ = m.Properties.CorrelationID.(string)
	l.Text, _ = m.Value.(string)
	l.Map, _ = m.Value.(map[string]any)
	if p.last = m; m.Value != nil {
		return l
	}
	return withBody(l, text(m.Properties.ContentType), m.GetData())
}

func (p *party10) reply(l letter) { p.send(*p.last.Properties.ReplyTo, l) }
