package server

import (
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/protocol/activemq"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq"
)

// conventions returns what the broker of each message's sender would do when it expires or repeats another. A message's
// format tells which that is. RabbitMQ does nothing that a queue's arguments do not ask for.
func conventions(c *config.Config) func(*message.Message) *policy.Convention {
	activeMQ := policy.ConventionOf(activemq.Defaults)
	byFormat := [256]*policy.Convention{
		message.OpenWire: activeMQ, message.AMQP10: activeMQ, message.Core: policy.ConventionOf(hornetq.Defaults),
	}
	if c.StompDialect == config.ActiveMQ {
		byFormat[message.STOMP] = activeMQ
	}
	return func(m *message.Message) *policy.Convention { return byFormat[m.Format] }
}
