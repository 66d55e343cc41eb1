// Package stomp serves STOMP 1.0 to 1.2, with the destinations and headers of both RabbitMQ and ActiveMQ.
//
// A connection has two goroutines. The reader takes frames apart and calls the broker, and the writer runs the
// connection's outbox and alone writes. Fields say which of the two owns them. STOMP has no error smaller than
// the connection, so every error ends it with an ERROR frame.
package stomp

import (
	"bytes"
	"net"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol"
)

// Server serves clients of one broker.
type Server struct {
	protocol.Host

	// ActiveMQ decides for ActiveMQ where it and RabbitMQ contradict each other.
	ActiveMQ bool
}

// Subprotocols are the names of STOMP in a WebSocket handshake, the best first.
var Subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}

// Detect reports whether a connection starts with a STOMP frame. One that skips the login is told so.
func Detect(prefix []byte) bool {
	line, _, whole := bytes.Cut(bytes.TrimLeft(prefix, "\r\n"), []byte("\n"))
	return whole && slices.Contains([]string{"CONNECT", "STOMP", "SEND", "SUBSCRIBE"}, string(bytes.TrimSpace(line)))
}

// Serve runs a connection, whose prefix has been read already, until it ends.
func (s *Server) Serve(conn net.Conn, prefix []byte) { s.serve(conn, prefix, false) }

// ServeMessages is Serve for a connection on which each Write is a message, as on a WebSocket. Each holds one frame.
func (s *Server) ServeMessages(conn net.Conn) { s.serve(conn, nil, true) }

func (s *Server) serve(conn net.Conn, prefix []byte, frameByFrame bool) {
	c := &connection{
		Connection: s.Accept("a STOMP", conn, prefix), server: s, frameByFrame: frameByFrame,
		subscriptions: map[string]*subscription{}, unsettled: map[uint64]*subscription{},
		transactions: map[string]*transaction{}, temporaries: map[string]message.Destination{},
	}
	c.Run(c.serve, c.end)
}
