// Package amqp10 serves AMQP 1.0, to the clients of ActiveMQ, Artemis and RabbitMQ alike.
//
// A connection has two goroutines. The reader takes frames apart and calls the broker, and the writer runs the
// connection's outbox and alone writes. Fields say which of the two owns them. The broker answers on the channel
// and the handle that the client chose. Links are named from the broker's side: the client sends on an incomingLink,
// and receives on an outgoingLink.
package amqp10

import (
	"cmp"
	"errors"
	"net"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/protocol/reassembly"
)

// Server serves clients of one broker.
type Server struct {
	protocol.Host
}

// Detect reports whether a connection asks for AMQP 1.0, in any of its layers.
func Detect(prefix []byte) bool {
	return len(prefix) >= len(wire.ProtocolHeader) && string(prefix[:4]) == wire.ProtocolHeader[:4] &&
		string(prefix[5:8]) == wire.ProtocolHeader[5:]
}

// Serve runs a connection, whose prefix has been read already, until it ends.
func (s *Server) Serve(conn net.Conn, prefix []byte) {
	c := &connection{
		Connection: s.Accept("an AMQP 1.0", conn, prefix), server: s,
		sessions: map[uint16]*amqpSession{}, transactions: map[string]*transaction{},
		unfinished: reassembly.Budget{Limit: 2 * max(s.MaxMessageBytes, maxFrameBytes)},
	}
	c.Run(c.serve, c.end)
}

// conditions translates the broker's codes. All the others are PreconditionFailed.
var conditions = map[fault.Code]wire.Condition{
	fault.Invalid:         wire.InvalidField,
	fault.InvalidSelector: wire.InvalidField,
	fault.NotFound:        wire.NotFound,
	fault.Locked:          wire.ResourceLocked,
	fault.InUse:           wire.ResourceLocked,
	fault.Forbidden:       wire.Unauthorized,
	fault.Refused:         wire.Unauthorized,
	fault.Full:            wire.ResourceLimitExceeded,
	fault.RolledBack:      wire.TransactionRollback,
	fault.Stopped:         wire.ConnectionForced,
}

// toWire returns an error in AMQP's terms. That is nil for none, and for a broken socket, of which no client is told.
func toWire(err error) *wire.Error {
	if code := fault.CodeOf(err); code != 0 {
		return cmp.Or(conditions[code], wire.PreconditionFailed).Errorf("%v", err)
	}
	e, _ := errors.AsType[*wire.Error](err)
	return e
}
