package replicated

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

// network is a fake one that behaves as TCP does: bytes arrive in order, late, or not until a cut is mended.
type network struct {
	mu        sync.Mutex
	endpoints map[string]*endpoint
	links     map[[2]string]link
	changed   chan struct{} // closed when the links change
}

// link is one direction between two nodes.
type link struct {
	cut   bool
	delay time.Duration
}

func newNetwork() *network {
	return &network{endpoints: map[string]*endpoint{}, links: map[[2]string]link{}, changed: make(chan struct{})}
}

func (n *network) set(from, to string, l link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links[[2]string{from, to}] = l
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *network) link(from, to string) (link, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.links[[2]string{from, to}], n.changed
}

// endpoint is the Network of one run of a node.
type endpoint struct {
	*network
	address  string
	incoming chan net.Conn
	closed   chan struct{}
	close    func()

	// Guarded by the network's lock.
	dead  bool
	conns []*conn
}

func (n *network) attach(address string) *endpoint {
	e := &endpoint{network: n, address: address, incoming: make(chan net.Conn), closed: make(chan struct{})}
	e.close = sync.OnceFunc(func() { close(e.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.endpoints[address] = e
	return e
}

// unplug lets nothing more out of an endpoint. The others see its connections end, unless it is silent.
func (e *endpoint) unplug(silent bool) {
	e.mu.Lock()
	conns := e.conns
	e.dead = true
	e.mu.Unlock()
	e.close()
	for _, c := range conns {
		c.out.change(func(p *pipe) { p.severed, p.ended = true, p.ended || !silent })
	}
}

func (e *endpoint) Accept() (net.Conn, error) {
	select {
	case c := <-e.incoming:
		return c, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *endpoint) Admit(_ context.Context, c net.Conn) (net.Conn, error) { return c, nil }

func (e *endpoint) Close() error {
	e.close()
	return nil
}

var errRefused = errors.New("connection refused")

func (e *endpoint) Dial(ctx context.Context, address string) (net.Conn, error) {
	out, in := newPipe(), newPipe()
	near, far := &conn{e.network, e.address, address, in, out}, &conn{e.network, address, e.address, out, in}
	e.mu.Lock()
	target := e.endpoints[address]
	if target == nil || target.dead || e.dead {
		e.mu.Unlock()
		return nil, errRefused
	}
	e.conns, target.conns = append(e.conns, near), append(target.conns, far)
	e.mu.Unlock()
	select {
	case target.incoming <- far:
		return near, nil
	case <-target.closed:
		return nil, errRefused
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const windowBytes = 256 << 10

// pipe is one direction of a connection.
type pipe struct {
	mu      sync.Mutex
	changed chan struct{}
	packets []packet
	bytes   int

	readBy, writeBy time.Time
	severed         bool // nothing more is sent, not even the end
	ended           bool // the reader gets io.EOF after the packets
	writerClosed    bool
	readerClosed    bool
}

type packet struct {
	due  time.Time
	data []byte
}

func newPipe() *pipe { return &pipe{changed: make(chan struct{})} }

func (p *pipe) change(do func(*pipe)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(p)
	p.wake()
}

func (p *pipe) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// wait releases the pipe until it or the network changes, or the earliest of some times has come.
func (p *pipe) wait(links <-chan struct{}, times ...time.Time) {
	var timer <-chan time.Time
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) > 0 {
		timer = time.After(time.Until(slices.MinFunc(times, time.Time.Compare)))
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
	case <-links:
	case <-timer:
	}
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

type conn struct {
	network       *network
	local, remote string
	in, out       *pipe
}

func (c *conn) Read(buf []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		l, links := c.network.link(c.remote, c.local)
		var due time.Time
		switch {
		case p.readerClosed:
			return 0, net.ErrClosed
		case passed(p.readBy):
			return 0, os.ErrDeadlineExceeded
		case l.cut:
		case len(p.packets) > 0 && passed(p.packets[0].due):
			n := copy(buf, p.packets[0].data)
			p.packets[0].data = p.packets[0].data[n:]
			if len(p.packets[0].data) == 0 {
				p.packets = p.packets[1:]
			}
			p.bytes -= n
			p.wake()
			return n, nil
		case len(p.packets) > 0:
			due = p.packets[0].due
		case p.ended:
			return 0, io.EOF
		}
		p.wait(links, due, p.readBy)
	}
}

func (c *conn) Write(data []byte) (int, error) {
	p := c.out
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		l, links := c.network.link(c.local, c.remote)
		switch {
		case p.writerClosed:
			return 0, net.ErrClosed
		case passed(p.writeBy):
			return 0, os.ErrDeadlineExceeded
		case p.severed || p.readerClosed || len(data) == 0:
			return len(data), nil
		case p.bytes < windowBytes:
			p.packets, p.bytes = append(p.packets, packet{time.Now().Add(l.delay), slices.Clone(data)}), p.bytes+len(data)
			p.wake()
			return len(data), nil
		}
		p.wait(links, p.writeBy)
	}
}

func (c *conn) Close() error {
	c.in.change(func(p *pipe) { p.readerClosed, p.packets = true, nil })
	c.out.change(func(p *pipe) { p.writerClosed, p.ended = true, p.ended || !p.severed })
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.change(func(p *pipe) { p.readBy = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.change(func(p *pipe) { p.writeBy = t })
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) LocalAddr() net.Addr  { return address(c.local) }
func (c *conn) RemoteAddr() net.Addr { return address(c.remote) }

type address string

func (address) Network() string  { return "fake" }
func (a address) String() string { return string(a) }
