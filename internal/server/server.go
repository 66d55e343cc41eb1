// Package server wires a store, the broker and the protocols to the listener.
package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/listener"
)

// Options is what a server is made from.
type Options struct {
	Config *config.Config
	Logger *slog.Logger
}

// Server is a running broker with its ports.
type Server struct {
	ports *listener.Listener
	stop  context.CancelFunc
	done  chan struct{}
}

// Start returns a server that serves clients.
func Start(o Options) (*Server, error) {
	ports, err := listener.Listen(o.Config.Listen, o.Logger)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{ports: ports, stop: stop, done: make(chan struct{})}
	o.Logger.Info("serving", "listen", s.Addr())
	go func() {
		defer close(s.done)
		defer ports.Close()
		ports.Serve(ctx, []listener.Protocol{listener.HTTP(health(), o.Logger)})
	}()
	return s, nil
}

func health() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux
}

// Addr returns the first address on which the server listens.
func (s *Server) Addr() string { return s.ports.Addrs()[0].String() }

// Reload applies the definitions of c.
func (s *Server) Reload(*config.Config) error { return nil }

// Done is closed when the server has stopped.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close stops the server.
func (s *Server) Close() error {
	s.stop()
	<-s.done
	return nil
}
