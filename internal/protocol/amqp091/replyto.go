package amqp091

import (
	"crypto/rand"
	"strings"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
	"github.com/pabal-mq/pabal/internal/protocol/rabbitmq"
)

// directReplyTo is the name from which a requester consumes without declaring it, and which it gives as reply-to.
// Behind it is an exclusive queue for each channel, whose real name the replier sees.
const directReplyTo = rabbitmq.DirectReplyTo

func isDirectReply(queue string) bool { return strings.HasPrefix(queue, directReplyTo) }

func (ch *channel) openReplyQueue(consumerTag string, noAck bool) (string, error) {
	switch {
	case !noAck:
		return "", wire.PreconditionFailed.Errorf("reply consumer cannot acknowledge: consume with no-ack")
	case ch.replyQueue != "":
		return "", wire.PreconditionFailed.Errorf("reply consumer already set")
	}
	q, err := ch.conn.DeclareQueue(access.QueueSpec{Name: directReplyTo + "." + rand.Text(), Exclusive: true, AutoDelete: true})
	ch.replyQueue, ch.replyTag = q.Name, consumerTag
	return q.Name, err
}

// inspectReplyQueue is how a replier finds out whether its requester is still there.
func (ch *channel) inspectReplyQueue(name string) (info access.QueueInfo, err error) {
	info.Name, info.Consumers = name, 1
	if _, err := ch.conn.InspectQueue(name); fault.CodeOf(err) == fault.NotFound && name != directReplyTo {
		return info, err
	}
	return info, nil
}
