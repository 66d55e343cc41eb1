// Package broker is the one API through which protocols reach queues: virtual hosts and their topology, sending,
// consuming and transactions. It knows no protocol, and does no I/O but through the stores that it is given.
//
// A protocol runs two goroutines for a client. The writer runs an Outbox, which calls everything that the protocol
// handed over as a callback, one at a time, in order and with no lock held. The reader makes a Conn, and on it:
//
//   - a Producer or a Tx for each ordered stream of sends;
//   - a Session for each list of unacknowledged deliveries, and on that Consumers.
//
// Sends and settlements are only collected. The reader calls Conn.Flush and then Conn.Wait whenever it has
// handled all the input at hand, which makes one batch of them.
//
// All methods are safe for concurrent use. Those of Conn that change or inspect the topology, Session.Consume and
// Conn.Wait may wait for the disk, and are for the reader. No other waits, so callbacks may use them.
//
// Locks are taken in this order: Broker.defining, Conn.sending, branch.mu, Broker.moves, vhost.mu, a queue's pin,
// Broker.fitting, a window of marks, a queue's own, Outbox.mu.
package broker

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// DefaultMemoryBytes is the default budget for the bodies that all queues keep in memory.
const DefaultMemoryBytes = 64 << 20

var errStopped = fault.New(fault.Stopped, "the broker is stopping")

// Options is what a broker is made from. The caller closes the stores, after the broker.
type Options struct {
	Store       store.Store
	Spill       store.Store // an empty one, for transient messages that memory has no room for
	Codecs      message.Codecs
	Definitions define.Definitions
	Users       auth.Definitions // the file's, checked
	File        string           // where those come from, for errors
	MemoryBytes int64            // DefaultMemoryBytes if zero
	Logger      *slog.Logger     // slog's default if nil

	// Convention, if set, says what the broker of a message's sender does when it expires or repeats another.
	Convention func(*message.Message) *policy.Convention

	// Ended, if set, is told of every copy that ends. It may be called under a queue's lock, so it must not call back.
	Ended func(queue.Ending)
}

// Broker is the state of one ownership of a store.
type Broker struct {
	Users  *Catalog[auth.User]
	Roles  *Catalog[auth.Role]
	Logins *auth.Gate // checks clients against those

	Factories *Catalog[define.ConnectionFactory]

	shared    queue.Shared
	log       *slog.Logger
	file      string
	ids       ids
	producers window       // the last sequence of each producer that may send again
	txBytes   atomic.Int64 // what open transactions hold in memory
	syncs     syncTimer

	awaitedRoom atomic.Value // the channel with which a store last held a message back

	recovered     atomic.Bool // until then a queue may look empty, and not be
	defining      sync.Mutex  // serialises Apply and the changes to catalogs
	allowAnyone   bool        // as the file says; under defining
	definedVHosts *Catalog[define.VHost]
	catalogs      map[string]catalog // those that belong to no virtual host, by kind

	stopping chan struct{}
	stopOnce sync.Once
	halted   atomic.Bool  // its queues are being stopped
	fitting  sync.Mutex   // held from finding that a queue has room for what an administrator moves, until that is in it
	moves    sync.RWMutex // held for reading through a move, so that no queue stops in the middle of one

	mu       sync.Mutex // guards the maps below; no other lock is taken under it
	vhosts   map[string]*vhost
	branches map[XID]*branch
}

// Open recovers a broker from its store and applies the definitions.
func Open(o Options) (*Broker, error) {
	b := &Broker{
		log:      cmp.Or(o.Logger, slog.Default()),
		file:     o.File,
		catalogs: map[string]catalog{},
		stopping: make(chan struct{}),
		vhosts:   map[string]*vhost{},
		branches: map[XID]*branch{},
	}
	b.definedVHosts = register(b.catalogs, b, "", &Catalog[define.VHost]{
		kind: kindVHost, name: func(d define.VHost) string { return d.Name }, check: define.VHost.Check,
		changed: func(ch change[define.VHost]) error {
			b.vhost(ch.name)
			return nil
		},
	})
	b.makeUserCatalogs()
	b.Factories = register(b.catalogs, b, "", &Catalog[define.ConnectionFactory]{
		kind: kindFactory, name: func(f define.ConnectionFactory) string { return f.Name },
		check:   func(f define.ConnectionFactory) error { return f.CheckAmong(b.Factories.values()) },
		changed: func(change[define.ConnectionFactory]) error { return nil }, // the broker only keeps them
	})
	b.shared = queue.Shared{
		Stores:      [2]store.Store{queue.Durable: o.Store, queue.Spilled: o.Spill},
		Codecs:      o.Codecs,
		Log:         b.log,
		Ended:       o.Ended,
		Convention:  o.Convention,
		NextIDs:     b.ids.take,
		MemoryBytes: cmp.Or(o.MemoryBytes, DefaultMemoryBytes),
	}
	if err := b.recover(o.Definitions); err != nil {
		b.stopQueues()
		return nil, err
	}
	b.ApplyUsers(o.Users)
	return b, nil
}

// ID identifies the broker's store for ever, and no other.
func (b *Broker) ID() string { return b.ids.lease.Broker }

// Codecs returns the codec of each format.
func (b *Broker) Codecs() message.Codecs { return b.shared.Codecs }

func (b *Broker) conventionOf(m *message.Message) *policy.Convention {
	if b.shared.Convention == nil {
		return nil
	}
	return b.shared.Convention(m)
}

// Shutdown refuses new connections, and tells each one to end. What their consumers hold goes back without
// counting as a failure.
func (b *Broker) Shutdown() {
	b.stopOnce.Do(func() {
		b.moves.Lock()
		defer b.moves.Unlock()
		close(b.stopping)
	})
	for _, c := range b.conns() {
		c.End(errStopped.Error())
	}
}

// Close stops the broker. Call it after Shutdown, once every Conn is closed; otherwise the next start takes this
// for an unclean stop.
func (b *Broker) Close() {
	b.Shutdown()
	clean := len(b.conns()) == 0
	b.stopQueues()
	if clean {
		b.ids.release()
	}
}

func (b *Broker) stopQueues() {
	b.halted.Store(true)
	for _, v := range b.allVHosts() {
		v.stop()
	}
	b.shared.Wait()
}

func (b *Broker) stopped() bool {
	select {
	case <-b.stopping:
		return true
	default:
		return false
	}
}

func (b *Broker) allVHosts() []*vhost {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.vhosts))
}

// vhost returns a virtual host, and creates it if it is missing.
func (b *Broker) vhost(name string) *vhost {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.vhosts[name] == nil {
		b.vhosts[name] = newVHost(b, name)
	}
	return b.vhosts[name]
}

func (b *Broker) existingVHost(name string) (*vhost, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if v := b.vhosts[name]; v != nil {
		return v, nil
	}
	return nil, fault.New(fault.NotFound, "no virtual host '%s': add it with `pabal vhost create`, or in the configuration", name)
}

func (b *Broker) conns() (conns []*Conn) {
	for _, v := range b.allVHosts() {
		conns = append(conns, v.allConns()...)
	}
	return conns
}

func (b *Broker) store() store.Store { return b.shared.Stores[queue.Durable] }

// sync waits until all that has been appended is durable.
func (b *Broker) sync() error {
	done := make(chan struct{})
	b.store().Append(&store.Batch{Done: func() { close(done) }})
	return b.await(done)
}

// await waits for a channel that the store's progress closes, unless it is nil.
func (b *Broker) await(done <-chan struct{}) error {
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-b.store().Failed():
	case <-b.stopping:
	}
	return errStopped
}
