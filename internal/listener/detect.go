package listener

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"time"
)

// A client has this long, and this many bytes, to show which protocol it speaks.
const (
	detectTimeout  = 10 * time.Second
	maxPrefixBytes = 32
)

// Protocol is one way to talk to the broker.
type Protocol struct {
	Name string

	// Detect reports whether a connection that starts with prefix is this protocol's. If the prefix is too
	// short to tell, it reports false and is asked again with more.
	Detect func(prefix []byte) bool

	// Serve runs a connection, whose prefix has been read already, until it ends or is closed.
	Serve func(conn net.Conn, prefix []byte)

	// Grace is how long Serve has to end by itself, once the listener stops.
	Grace time.Duration
}

func (p *Protocol) grace(ended context.Context) time.Duration {
	if errors.Is(context.Cause(ended), ErrAbandoned) {
		return 0
	}
	return p.Grace
}

func serve(ctx context.Context, conn net.Conn, protocols []Protocol, logger *slog.Logger) {
	defer conn.Close()
	detected := context.AfterFunc(ctx, func() { _ = conn.Close() })
	protocol, prefix := detect(conn, protocols)
	detected()
	switch {
	case protocol != nil:
		defer context.AfterFunc(ctx, func() { time.AfterFunc(protocol.grace(ctx), func() { _ = conn.Close() }) })()
		protocol.Serve(conn, prefix)
	case len(prefix) == 0 || ctx.Err() != nil: // load balancers probe like this all day
		logger.Debug("closed a connection that said nothing", "remote", conn.RemoteAddr())
	default:
		// The bytes stay out of the log: in an unknown protocol they may be a password.
		logger.Warn("closed a connection: "+diagnose(prefix, protocols), "remote", conn.RemoteAddr())
	}
}

// detect returns the connection's protocol, or nil, and the bytes that it has read.
func detect(conn net.Conn, protocols []Protocol) (*Protocol, []byte) {
	_ = conn.SetReadDeadline(time.Now().Add(detectTimeout))
	prefix := make([]byte, 0, maxPrefixBytes)
	for len(prefix) < maxPrefixBytes {
		n, err := conn.Read(prefix[len(prefix):maxPrefixBytes])
		prefix = prefix[:len(prefix)+n]
		if err != nil {
			break
		}
		for i := range protocols {
			if protocols[i].Detect(prefix) {
				_ = conn.SetReadDeadline(time.Time{})
				return &protocols[i], prefix
			}
		}
	}
	return nil, prefix
}

func diagnose(prefix []byte, protocols []Protocol) string {
	if strings.HasPrefix(string(prefix), "\x16\x03") { // a handshake record, RFC 8446 section 5.1
		return "the client speaks TLS, which this port does not; connect without it"
	}
	names := make([]string, len(protocols))
	for i, protocol := range protocols {
		names[i] = protocol.Name
	}
	return "its protocol is none of " + strings.Join(names, ", ")
}
