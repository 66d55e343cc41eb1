package bridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	openTimeout  = 30 * time.Second
	closeTimeout = 2 * time.Second
)

var errLost = errors.New("the connection was lost")

// delivery is a message from the source, in its protocol's own form.
type delivery interface{ size() int }

// client is a connection that serves one end of a bridge. It is a context, which ends with the reason when the
// connection does. A method that fails ends it, unless the failure is a refusal.
type client interface {
	context.Context
	// identity is the same for two clients of one virtual host of Pabal.
	identity() string
	close()

	consume() error
	deliveries() <-chan delivery
	// acknowledge may use one frame for all if no older delivery is outstanding.
	acknowledge(list []delivery, oldest bool) error
	empty() (bool, error)

	produce() error
	// send returns when the broker has stored the messages, or else with those that it may not have, and why.
	send([]delivery) (refused []delivery, err error)
}

// counter is a client that can tell how many messages its source has ready.
type counter interface{ ready() (int64, error) }

// refusal is a broker's answer that it will not take a message.
type refusal struct{ reason string }

func (r refusal) Error() string { return "a message was refused: " + r.reason }

// connection is the socket and the state that the clients of both protocols have.
type connection struct {
	context.Context
	Spec
	url     URL
	socket  net.Conn
	cut     context.CancelCauseFunc
	arrived chan delivery
	blocked func(reason string)
}

func (l *connection) deliveries() <-chan delivery { return l.arrived }

func (l *connection) arrive(p delivery) {
	select {
	case l.arrived <- p:
	case <-l.Done():
	}
}

// fail ends the connection if there is an error, and returns the first reason that there was.
func (l *connection) fail(err error) error {
	if err == nil {
		return nil
	}
	l.cut(err)
	return context.Cause(l)
}

// closeAfter runs the protocol's closing handshake, for closeTimeout at most, and then cuts the socket.
func (l *connection) closeAfter(handshake func()) {
	end := func() { l.cut(net.ErrClosed) }
	defer time.AfterFunc(closeTimeout, end).Stop()
	handshake()
	end()
}

// dialler makes a bridge's connections.
type dialler struct {
	sockets   context.Context // cuts them
	inside    func() net.Conn // leads to the broker that runs the bridge
	onBlocked func(reason string)
}

// open logs in and prepares the client, within a time limit and for as long as ctx lasts.
func (d dialler) open(ctx context.Context, s Spec, u URL, prepare func(client) error) (client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, openTimeout, fmt.Errorf("no answer came in %v", openTimeout))
	defer cancel()
	socket, err := d.dial(ctx, u)
	if err != nil {
		return nil, err
	}
	if u.local() {
		u.VHost = s.VHost
	}
	l := &connection{Spec: s, url: u, socket: socket, arrived: make(chan delivery, s.Window), blocked: d.onBlocked}
	l.Context, l.cut = context.WithCancelCause(d.sockets)
	context.AfterFunc(l, func() { _ = socket.Close() })
	defer context.AfterFunc(ctx, func() { l.cut(context.Cause(ctx)) })()
	logIn := logInAMQP
	if s.protocol() == OpenWire {
		logIn = logInOpenWire
	}
	c, err := logIn(l)
	if err != nil {
		l.cut(err)
		return nil, fmt.Errorf("cannot log in over %s: %w", s.protocol(), cmp.Or(context.Cause(ctx), err))
	}
	if err := prepare(c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (d dialler) dial(ctx context.Context, u URL) (socket net.Conn, err error) {
	switch {
	case u.local():
		return d.inside(), nil
	case u.tls:
		socket, err = new(tls.Dialer).DialContext(ctx, "tcp", u.Address)
	default:
		socket, err = new(net.Dialer).DialContext(ctx, "tcp", u.Address)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("cannot connect: %w", op.Err) // the rest repeats the address
	}
	return socket, err
}
