// Package protocol holds what the servers of all messaging protocols have in common. Each of those is a package
// below this one, and none imports another.
package protocol

import (
	"log/slog"
	"sync"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
)

// Host is the broker that a protocol serves.
type Host struct {
	Broker          *broker.Broker
	Auth            auth.Authenticator
	Logger          *slog.Logger
	MaxMessageBytes int
	Version         string // the product's, which clients are told
}

// Run runs a connection's two goroutines, and returns when both have ended. This one calls read. The other empties
// the outbox, and alone writes.
func Run(in *socket.Reader, w *socket.Writer, out *broker.Outbox, read func()) {
	w.Failed = out.Close
	var writer sync.WaitGroup
	writer.Go(func() {
		_ = out.Run(w.Flush) // the reader reports how the connection ended
		w.Close()
	})
	read()
	out.Close()
	in.Close()
	writer.Wait()
}
