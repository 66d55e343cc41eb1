package amqp091

import (
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
)

// All of this file is for the writer.

func (ch *channel) writable() bool { return !ch.closed && !ch.silent }

func (ch *channel) writeDeliver(consumerTag string, d *broker.Delivery) {
	if ch.writable() {
		method := wire.BasicDeliver{
			ConsumerTag: consumerTag, DeliveryTag: uint64(d.Tag), Redelivered: d.Redelivered,
			Exchange: d.Message.Exchange, RoutingKey: d.Message.RoutingKey,
		}
		ch.w.Put(method.Append(ch.w.Buffer(), ch.id))
		ch.writeMessage(d)
	}
}

func (ch *channel) writeGet(d *broker.Delivery, left int64) {
	if d == nil {
		ch.write(&wire.BasicGetEmpty{})
	} else if ch.writable() {
		ch.write(&wire.BasicGetOk{
			DeliveryTag: uint64(d.Tag), Redelivered: d.Redelivered,
			Exchange: d.Message.Exchange, RoutingKey: d.Message.RoutingKey, Messages: count(left),
		})
		ch.writeMessage(d)
	}
}

func (ch *channel) writeMessage(d *broker.Delivery) {
	m := ch.server.Broker.Codecs().Convert(d.Message, message.AMQP091)
	ch.writeContent(withHistory(m, d.Failures), m.Body)
}

// writeContent writes a header, and the body in frames of the size that this connection has agreed on.
func (ch *channel) writeContent(properties, body []byte) {
	w := ch.w
	w.Put(wire.AppendContentHeader(w.Buffer(), ch.id, len(body), properties))
	for len(body) > 0 {
		n := min(len(body), ch.frameMax-wire.FrameOverheadBytes)
		w.Put(wire.AppendFrameStart(w.Buffer(), wire.BodyFrame, ch.id, n))
		w.Attach(body[:n])
		w.Put(append(w.Buffer(), wire.FrameEnd))
		body = body[n:]
	}
	w.EndFrame()
}
