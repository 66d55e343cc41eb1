package listener

import (
	"context"
	"net"
	"sync"
)

// handed is a connection that has come in by another way than a port.
type handed struct {
	conn  net.Conn
	ended chan struct{}
}

// Hand has a connection served as though a port had accepted it, and returns when it has ended. It waits for a
// Serve until ctx ends.
func (l *Listener) Hand(ctx context.Context, conn net.Conn) {
	h := handed{conn, make(chan struct{})}
	select {
	case l.handed <- h:
		<-h.ended
	case <-ctx.Done():
	}
}

func (l *Listener) takeHanded(ctx context.Context, protocols []Protocol, running *sync.WaitGroup) {
	for {
		select {
		case h := <-l.handed:
			running.Go(func() {
				defer close(h.ended)
				if (&visitor{conn: h.conn}).serve(ctx, protocols, l.logger) {
					_ = h.conn.Close() // its owner cannot wait for another Serve
				}
			})
		case <-ctx.Done():
			return
		}
	}
}
