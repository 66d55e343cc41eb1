package broker

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxSendingBytes is how much of a connection's sends may wait, for the disk or for room, before Wait holds its
// reader back.
const maxSendingBytes = 8 << 20

// ConnOptions describes a client. Its callbacks are optional.
type ConnOptions struct {
	VHost    string // DefaultVHost if empty
	ClientID string // if not empty, no other connection of the virtual host may have it
	SharesID bool   // but connections that all say this may have the same one
	User     string
	Remote   string // its address, for the log
	Info     any    // the protocol's own description, which events carry

	// Defaults are the creation defaults of the queues that this client creates.
	Defaults policy.Layer

	// Blocked is called when a full store or queue starts to hold the client's sends, and Unblocked when the last
	// of them goes on.
	Blocked   func(reason string)
	Unblocked func()

	// Stopping is the last callback before a Shutdown closes the outbox.
	Stopping func()
}

// Conn is a client's connection to a virtual host.
type Conn struct {
	broker  *Broker
	vhost   *vhost
	out     *Outbox
	id      uint64
	options ConnOptions
	closed  chan struct{}

	sending  sync.Mutex // guards the following, and the connection's producers
	router   route.Router[*Queue]
	targets  []*Queue    // what is left of the slab from which sends take their lists of queues
	dirty    []*Producer // those with something to do
	buffered int         // the bytes sent since the last flush
	open     *batch      // being filled
	blocked  int         // producers that are held by something full
	branches map[*branch]*Tx

	// Guarded by the outbox's lock.
	sessions     map[*Session]struct{}
	settling     []settlement // since the last flush
	landing      []*batch     // submitted, in order; each is answered after those before it
	sendingBytes int

	// Guarded by the virtual host's lock.
	owned map[*Queue]struct{}
}

// Connect admits a client whose login has been checked.
func (b *Broker) Connect(out *Outbox, options ConnOptions) (*Conn, error) {
	options.VHost = cmp.Or(options.VHost, DefaultVHost)
	b.mu.Lock()
	v := b.vhosts[options.VHost]
	b.mu.Unlock()
	if v == nil {
		return nil, failf(NotFound, "no virtual host '%s': add it to the configuration", options.VHost)
	}
	c := &Conn{
		broker: b, vhost: v, out: out, id: b.ids.take(1), options: options, closed: make(chan struct{}),
		router:   route.Router[*Queue]{Codecs: b.shared.Codecs},
		branches: map[*branch]*Tx{}, sessions: map[*Session]struct{}{}, owned: map[*Queue]struct{}{},
	}
	v.mu.Lock()
	defer v.unlock()
	if b.stopped() {
		return nil, errStopped
	}
	if id := options.ClientID; id != "" {
		if other := v.clients[id]; other != nil {
			return nil, failf(InUse, "client id '%s' is in use by the connection from %s", id, other.options.Remote)
		}
		if !options.SharesID {
			v.clients[id] = c
		}
	}
	v.conns[c] = struct{}{}
	v.announce(Event{Kind: Connections, Conn: c})
	return c, nil
}

// ID identifies the connection for ever.
func (c *Conn) ID() uint64 { return c.id }

// Options returns what the connection was made with.
func (c *Conn) Options() ConnOptions { return c.options }

// Flush sets going the sends and the settlements that have been collected. The sends go first, so that a message
// is never acknowledged on disk before one that was sent in answer to it.
func (c *Conn) Flush() {
	c.out.mu.Lock()
	settling := c.settling
	c.settling = nil
	c.out.mu.Unlock()
	c.pump()
	if len(settling) > 0 {
		c.conclude(settling)
	}
}

// Wait holds the reader back while too much that it has read is unfinished: sends that wait for the disk or for
// room, or replies that the client does not take. It fails if the outbox is closed.
func (c *Conn) Wait() error { return c.waitFor(maxSendingBytes) }

// Finish closes the sessions, and waits until every send has been answered. It is for an orderly close.
func (c *Conn) Finish() error {
	c.Flush()
	c.closeAllSessions()
	return c.waitFor(0)
}

func (c *Conn) closeAllSessions() {
	c.out.mu.Lock()
	sessions := slices.Collect(maps.Keys(c.sessions))
	c.out.mu.Unlock()
	c.closeSessions(sessions, unknownTag)
}

func (c *Conn) waitFor(sendingBytes int) error {
	o := c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed && (c.sendingBytes > sendingBytes || o.calls > maxCalls) {
		o.emptied.Wait()
	}
	if o.closed {
		return failf(Stopped, "the connection is closing")
	}
	return nil
}

func (c *Conn) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// Close ends the connection, but leaves its outbox open. What its consumers hold goes back, its transactions are
// rolled back unless they are prepared, and its exclusive and temporary destinations are deleted. Sends that are
// still held back are dropped unanswered.
func (c *Conn) Close() {
	c.Flush()
	c.sending.Lock()
	if c.isClosed() {
		c.sending.Unlock()
		return
	}
	close(c.closed)
	branches := slices.Collect(maps.Keys(c.branches))
	c.sending.Unlock()

	for _, br := range branches {
		br.leave(c)
	}
	c.closeAllSessions()

	v := c.vhost
	v.mu.Lock()
	defer v.unlock()
	v.unwatch(c)
	for q := range c.owned {
		v.removeQueue(q)
	}
	v.removeTopicsOf(c)
	delete(v.conns, c)
	if !c.options.SharesID {
		delete(v.clients, c.options.ClientID)
	}
	v.announce(Event{Kind: Connections, Removed: true, Conn: c})
}

// change runs f on the virtual host's topology, after all that the connection has sent, and waits until what it
// changed is durable.
func (c *Conn) change(f func(v *vhost) error) error {
	c.Flush()
	v := c.vhost
	v.mu.Lock()
	before := v.changes
	err := errStopped
	if !c.isClosed() && !c.broker.stopped() {
		err = f(v)
	}
	changed := v.changes != before
	v.unlock()
	if err != nil || !changed {
		return err
	}
	return c.broker.sync()
}
