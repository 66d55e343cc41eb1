package broker

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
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
	User     string // as its login gave it; the connection has this user's permissions
	Remote   string // its address
	Protocol string // its name, for administrators
	Client   string // what the client calls its connection or itself, if anything
	Info     any    // the protocol's own description, which events carry

	// Defaults are the creation defaults of the queues that this client creates. What they say of failed messages is
	// also the convention of its consumers, on any queue.
	Defaults policy.Layer

	// Blocked is called when a full store or queue starts to hold the client's sends, and Unblocked when the last
	// of them goes on.
	Blocked   func(reason string)
	Unblocked func()

	// Ending is the last callback before the broker closes the outbox, because it stops or an administrator says so.
	Ending func(reason string)
}

// Conn is a client's connection to a virtual host.
type Conn struct {
	broker     *Broker
	vhost      *vhost
	out        *Outbox
	id         uint64
	options    ConnOptions
	convention *policy.Convention
	opened     message.Time
	admin      bool // no owner keeps it out
	closed     chan struct{}
	rights     atomic.Pointer[auth.Rights]

	sending  sync.Mutex // guards the following, and the connection's producers
	router   route.Router[*Queue]
	targets  []*Queue               // what is left of the slab from which sends take their lists of queues
	now      message.Time           // of the sends since the last pump
	dirty    []*Producer            // those with something to do
	buffered int                    // the bytes sent since the last flush
	open     *batch                 // being filled
	held     map[*Producer]struct{} // those whose next op has to wait
	blocked  int                    // producers that are held by something full
	branches map[*branch]*Tx
	sweepAt  int // how many of those it may have before it looks for ended ones
	sendable sendable

	// Guarded by the outbox's lock.
	sessions     map[*Session]struct{}
	consumers    int          // of all its sessions
	settling     []settlement // since the last flush
	landing      []*batch     // submitted, in order; each is answered after those before it
	sendingBytes int
	blockedBy    string

	// Guarded by the virtual host's lock.
	owned map[*Queue]struct{}
}

// Connect admits a client whose login has been checked.
func (b *Broker) Connect(out *Outbox, options ConnOptions) (*Conn, error) {
	options.VHost = cmp.Or(options.VHost, define.DefaultVHost)
	v, err := b.existingVHost(options.VHost)
	if err != nil {
		return nil, err
	}
	c := v.newConn(out, options)
	v.mu.Lock()
	defer v.unlock()
	if b.stopped() || v.stopped {
		return nil, errStopped
	}
	if err := c.takeRights(); err != nil {
		return nil, err
	}
	if err := v.claim(c, options.ClientID); err != nil {
		return nil, err
	}
	v.conns[c] = struct{}{}
	v.announce(Event{Kind: Connections, Conn: c})
	return c, nil
}

func (v *vhost) newConn(out *Outbox, options ConnOptions) *Conn {
	b := v.broker
	return &Conn{
		broker: b, vhost: v, out: out, id: b.ids.take(1), options: options, opened: message.Now(), closed: make(chan struct{}),
		convention: policy.ConventionOf(options.Defaults), held: map[*Producer]struct{}{},
		router:   route.Router[*Queue]{Codecs: b.shared.Codecs},
		branches: map[*branch]*Tx{}, sessions: map[*Session]struct{}{}, owned: map[*Queue]struct{}{},
	}
}

// End tells the client why its connection is over, and closes its outbox. Its protocol then closes the rest.
func (c *Conn) End(reason string) {
	if c.options.Ending != nil {
		c.out.Do(func() { c.options.Ending(reason) })
	}
	c.out.Close()
}

// ID identifies the connection for ever.
func (c *Conn) ID() uint64 { return c.id }

// Options returns what the connection was made with, and the client id that it has now.
func (c *Conn) Options() ConnOptions {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	return c.options
}

// SetClientID changes the connection's client id, for a protocol that names it late and does not share it. An
// empty one frees it.
func (c *Conn) SetClientID(id string) error {
	return c.change(func(v *vhost) error {
		if id == c.options.ClientID {
			return nil
		}
		if err := v.claim(c, id); err != nil {
			return err
		}
		delete(v.clients, c.options.ClientID)
		c.out.mu.Lock()
		defer c.out.mu.Unlock()
		c.options.ClientID = id
		return nil
	})
}

func (v *vhost) claim(c *Conn, id string) error {
	if other := v.clients[id]; other != nil {
		return fault.New(fault.InUse, "client id '%s' is in use by the connection from %s", id, other.options.Remote)
	}
	if id != "" && !c.options.SharesID {
		v.clients[id] = c
	}
	return nil
}

// Flush sets going the sends and the settlements that have been collected. The sends go first, so that a message
// is not acknowledged on disk before one that was sent in answer to it, unless something full holds that one back.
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
		return fault.New(fault.Stopped, "the connection is closing")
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
	branches, first := c.stopSending()
	if !first {
		return
	}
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
	if !c.admin {
		v.announce(Event{Kind: Connections, Removed: true, Conn: c})
	}
}

// stopSending marks the connection closed, and returns its transactions the first time.
func (c *Conn) stopSending() (branches []*branch, first bool) {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.isClosed() {
		return nil, false
	}
	close(c.closed)
	for p := range c.held {
		p.unreferAll()
	}
	return slices.Collect(maps.Keys(c.branches)), true
}

// change runs f on the virtual host's topology, after all that the connection has sent, and waits until what it
// changed is durable. It runs f once more if prepared transactions were in the way of a deletion.
func (c *Conn) change(f func(v *vhost) error) error {
	err := c.changeOnce(f)
	if promised, ok := errors.AsType[*promisedError](err); ok {
		return promised.retry(func() error { return c.changeOnce(f) })
	}
	return err
}

func (c *Conn) changeOnce(f func(v *vhost) error) error {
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
