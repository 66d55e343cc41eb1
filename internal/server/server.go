// Package server wires the stores, the broker and the protocols to the listener. A Server is safe for
// concurrent use.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/listener"
	"github.com/pabal-mq/pabal/internal/store/disk"
)

// Options is what a server is made from.
type Options struct {
	Config *config.Config
	Logger *slog.Logger
	FS     disk.FS // the operating system's if nil
}

// Server is a running broker with its stores and ports.
type Server struct {
	Options
	ports  *listener.Listener
	stores *stores
	broker *broker.Broker

	stop context.CancelFunc
	done chan struct{}
	err  error // set before done is closed
}

// Start returns a server that serves clients. It binds the ports first, so that a taken one leaves no directory.
func Start(o Options) (s *Server, err error) {
	if o.FS == nil {
		o.FS = disk.OS{}
	}
	s = &Server{Options: o, done: make(chan struct{})}
	if s.ports, err = listener.Listen(o.Config.Listen, o.Logger); err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		s.ports.Close()
		return nil, err
	}
	s.announce()
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go s.run(ctx)
	return s, nil
}

func (s *Server) open() (err error) {
	if s.stores, err = openStores(s.Options); err != nil {
		return err
	}
	s.broker, err = broker.Open(broker.Options{
		Store: s.stores.durable, Spill: s.stores.spill, Codecs: codecs,
		Definitions: s.Config.Definitions, MemoryBytes: s.Config.MemoryBudgetBytes, Logger: s.Logger,
	})
	if err != nil {
		return errors.Join(err, s.stores.close())
	}
	return nil
}

func (s *Server) announce() {
	var addresses []string
	for _, address := range s.ports.Addrs() {
		addresses = append(addresses, address.String())
	}
	s.Logger.Info("serving", slices.Concat(
		[]any{"version", Version(), "listen", strings.Join(addresses, ",")}, s.stores.description)...)
	if s.stores.network {
		s.Logger.Warn("the data directory is on a network file system (NFS or SMB): " +
			"a confirm is only as safe as its server's syncs and locks; prefer a local disk")
	}
	if slices.ContainsFunc(s.ports.Addrs(), func(a net.Addr) bool { return !auth.Local(a) }) {
		s.Logger.Warn("clients on other machines will be refused: " +
			"this version has no users, and lets in guest and anonymous clients from loopback only")
	}
}

// run serves until ctx ends or a store fails. After a failure, memory may be ahead of the disk, and only a new
// start can tell what is stored.
func (s *Server) run(ctx context.Context) {
	defer close(s.done)
	serving, stopServing := context.WithCancel(context.Background())
	go func() {
		defer stopServing()
		select {
		case <-ctx.Done():
		case <-s.stores.durable.Failed():
		case <-s.stores.spill.Failed():
		}
		s.broker.Shutdown()
	}()
	s.ports.Serve(serving, s.protocols())
	s.broker.Close()
	if err := s.stores.close(); err != nil {
		s.err = fmt.Errorf("the store failed: %w; mend the cause and start again", err)
	}
}

// Addr returns the first address on which the server listens.
func (s *Server) Addr() string { return s.ports.Addrs()[0].String() }

// Reload applies the definitions of c. If they are wrong, nothing changes.
func (s *Server) Reload(c *config.Config) error {
	if !reflect.DeepEqual(c.Server, s.Config.Server) {
		s.Logger.Warn("server settings differ from the running ones, and change only at a restart")
	}
	return s.broker.Apply(c.Definitions)
}

// Done is closed when the server has stopped: after Close, or by itself when a store fails.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close stops the server, and returns why a store failed, if one did. It may be called more than once.
func (s *Server) Close() error {
	s.stop()
	<-s.done
	return s.err
}
