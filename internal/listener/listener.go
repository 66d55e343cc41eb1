// Package listener accepts TCP connections and gives each to the protocol that its first bytes name.
//
// Binding and serving are apart: clients that arrive before a Serve, or between two, wait in the kernel's backlog.
// Serve owns every goroutine and connection that it starts, and returns only when all have ended.
package listener

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"
)

// acceptPause is the wait after a failed accept, which mostly means that file descriptors have run out.
const acceptPause = 250 * time.Millisecond

// Listener is a set of bound ports.
type Listener struct {
	ports  []*net.TCPListener
	logger *slog.Logger
}

// Listen binds all the addresses, or none.
func Listen(addresses []string, logger *slog.Logger) (*Listener, error) {
	l := &Listener{logger: logger}
	for _, address := range addresses {
		port, err := net.Listen("tcp", address)
		if err != nil {
			l.Close()
			return nil, explain(address, err)
		}
		l.ports = append(l.ports, port.(*net.TCPListener))
	}
	return l, nil
}

func explain(address string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("cannot listen on %s: the port is taken; stop the program that has it, or choose another with --listen HOST:PORT", address)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("cannot listen on %s: %w; choose another address with --listen HOST:PORT", address, err)
}

// Addrs returns the bound addresses, in the order in which they were given.
func (l *Listener) Addrs() []net.Addr {
	addrs := make([]net.Addr, len(l.ports))
	for i, port := range l.ports {
		addrs[i] = port.Addr()
	}
	return addrs
}

// Close releases the ports.
func (l *Listener) Close() {
	for _, port := range l.ports {
		_ = port.Close()
	}
}

// ErrAbandoned, as the cause of the end of a Serve, closes its connections without any grace.
var ErrAbandoned = errors.New("the clients are abandoned")

// Serve serves clients until ctx ends. Then it closes the connections that outlast their protocol's grace, and
// waits for all. The ports stay bound.
func (l *Listener) Serve(ctx context.Context, protocols []Protocol) {
	var running sync.WaitGroup
	for _, port := range l.ports {
		_ = port.SetDeadline(time.Time{}) // only a closed port refuses, which accept notices
		running.Go(func() { l.accept(ctx, port, protocols, &running) })
	}
	<-ctx.Done()
	for _, port := range l.ports {
		_ = port.SetDeadline(time.Unix(1, 0))
	}
	running.Wait()
}

func (l *Listener) accept(ctx context.Context, port net.Listener, protocols []Protocol, running *sync.WaitGroup) {
	for {
		conn, err := port.Accept()
		switch {
		case err == nil:
			running.Go(func() { serve(ctx, conn, protocols, l.logger) })
		case errors.Is(err, net.ErrClosed) || ctx.Err() != nil:
			return
		default:
			l.logger.Error("cannot accept a connection; if files have run out, raise the limit (ulimit -n)", "error", err)
			time.Sleep(acceptPause)
		}
	}
}
