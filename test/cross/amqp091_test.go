//go:build interop

package cross_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

type party091 struct {
	t                testing.TB
	ch               *amqp.Channel
	deliveries       <-chan amqp.Delivery
	replies, replyTo string
}

func connect091(t testing.TB, url string) party {
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return &party091{t: t, ch: ch}
}

func (p *party091) send(destination string, l letter) string {
	m := amqp.Publishing{
		Headers: typed(l.Properties), MessageId: l.ID, CorrelationId: l.CorrelationID, Type: l.Type, ReplyTo: p.replies,
		Priority: uint8(l.Priority), ContentType: "text/plain", Body: []byte(l.Text),
	}
	if l.Bytes != nil {
		m.ContentType, m.Body = "", l.Bytes
	} else if l.Map != nil {
		m.ContentType, m.Body = "application/json", []byte(toJSON(l.Map))
	}
	if l.Persistent {
		m.DeliveryMode = amqp.Persistent
	}
	if l.TTL != 0 {
		m.Expiration = strconv.FormatInt(l.TTL, 10)
	}
	if l.Group != "" {
		m.Headers["JMSXGroupID"] = l.Group
	}
	exchange := ""
	key, topic := strings.CutPrefix(destination, "/topic/")
	if topic {
		exchange = "amq.topic"
	}
	confirm, err := p.ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	if must(p.t, err); !confirm.Wait() {
		p.t.Fatal("the message was not confirmed")
	}
	return l.ID
}

// listen takes a colour for a selector.
func (p *party091) listen(destination, colour string) {
	name, topic := strings.CutPrefix(destination, "/topic/")
	key := name
	if topic {
		name = ""
	}
	q, err := p.ch.QueueDeclare(name, name != "", false, name == "", false, nil)
	must(p.t, err)
	if colour != "" {
		must(p.t, p.ch.ExchangeDeclare(key, "headers", false, true, false, false, nil))
		must(p.t, p.ch.ExchangeBind(key, key, "amq.topic", false, nil))
		must(p.t, p.ch.QueueBind(q.Name, "", key, false, amqp.Table{"colour": colour, "JMSXGroupID": "g"}))
	} else if topic {
		must(p.t, p.ch.QueueBind(q.Name, key, "amq.topic", false, nil))
	}
	p.deliveries, err = p.ch.Consume(q.Name, "", false, false, false, false, nil)
	must(p.t, err)
}

func (p *party091) listenForReplies() {
	var err error
	p.replies = "amq.rabbitmq.reply-to"
	p.deliveries, err = p.ch.Consume(p.replies, "", true, false, false, false, nil)
	must(p.t, err)
}

func (p *party091) receive() letter {
	var d amqp.Delivery
	select {
	case d = <-p.deliveries:
	case <-time.After(harness.Patience):
	}
	if d.DeliveryTag == 0 {
		p.t.Fatal("no message came")
	} else if p.replies == "" {
		_ = d.Ack(false) // the application has the message either way
	}
	l := letter{
		Properties: d.Headers, ID: d.MessageId, CorrelationID: d.CorrelationId, Type: d.Type,
		Priority: int(d.Priority), Persistent: d.DeliveryMode == amqp.Persistent,
	}
	l.Group, _ = d.Headers["JMSXGroupID"].(string)
	l.TTL, _ = strconv.ParseInt(d.Expiration, 10, 64)
	p.replyTo = d.ReplyTo
	return withBody(l, d.ContentType, d.Body)
}

// withBody tells text from bytes as an application does that has only a content type to go by.
func withBody(l letter, contentType string, body []byte) letter {
	if contentType == "text/plain" || contentType == "application/json" {
		l.Text = string(body)
	} else {
		l.Bytes = body
	}
	return l
}

func (p *party091) reply(l letter) { p.send(p.replyTo, l) }
