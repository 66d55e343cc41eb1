// Package openwire serves ActiveMQ's clients.
//
// A connection has two goroutines. The reader owns the sessions with their producers and consumers, and the open
// transactions. The writer runs the broker's outbox, and alone encodes and writes.
package openwire

import (
	"log/slog"
	"net"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

// Server serves OpenWire connections. It must not be copied once it is in use.
type Server struct {
	Broker          *broker.Broker
	Auth            auth.Authenticator
	Logger          *slog.Logger
	MaxMessageBytes int    // of a body and its properties
	Version         string // the product's, which clients are told
}

// Detect reports whether a connection starts with a WireFormatInfo.
func Detect(prefix []byte) bool {
	const magicAt = wire.SizeBytes + 1
	return len(prefix) >= magicAt+len(wire.Magic) && wire.Type(prefix[wire.SizeBytes]) == wire.TypeWireFormatInfo &&
		string(prefix[magicAt:][:len(wire.Magic)]) == wire.Magic
}

// Serve runs a connection, whose prefix has been read already, until it ends.
func (s *Server) Serve(conn net.Conn, _ []byte) { _ = conn.Close() }
