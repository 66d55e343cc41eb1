package broker

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/store"
)

// vhost is a name space of queues, topics and exchanges. Its lock serialises the changes, and sends find their way
// without it. Its methods need the lock unless they say otherwise.
type vhost struct {
	broker        *Broker
	name          string
	topicExchange *exchange

	queues     sync.Map // of *Queue, by name
	exchanges  sync.Map // of *exchange
	topics     sync.Map // of *topic
	topicCount atomic.Int64
	rules      atomic.Pointer[rules]
	routes     atomic.Uint64 // counts the changes to the ways that messages take, twice each: it is odd during one
	misses     misses
	standIns   sync.Map    // of []*Queue: by name, the peers' queues that can be sent to
	linked     atomic.Bool // it has had a peer

	policies      *Catalog[policy.Policy]
	aliases       *Catalog[define.Alias]
	definedTopics *Catalog[define.Topic]
	virtualTopics *Catalog[define.VirtualTopic]
	composites    *Catalog[define.Composite]
	catalogs      map[string]catalog // those, by kind

	// What senders read of those catalogs.
	aliasTable      nameTable[[]define.Alias] // by define.AliasKey
	compositeQueues nameTable[*composite]
	compositeTopics nameTable[*composite]

	mu                sync.Mutex
	bindings          map[string]*binding // by their stored key; not those that rules derive
	diverting         map[*exchange]struct{}
	peers             map[string]*peer
	trash             map[string][]*trash // by the name of its queue
	temporaryTopics   map[*Conn][]*topic
	conns             map[*Conn]struct{}
	clients           map[string]*Conn // by client id
	consumers         map[*Consumer]struct{}
	wildcardConsumers map[*Consumer]struct{}
	consumerCounts    map[message.Destination]int
	watchers          map[*watcher]struct{}
	records           []store.Definition // appended, as one batch, when the lock is released
	changes           int                // counts the records
	stopped           bool
}

func newVHost(b *Broker, name string) *vhost {
	v := &vhost{
		broker: b, name: name,
		bindings: map[string]*binding{}, diverting: map[*exchange]struct{}{}, temporaryTopics: map[*Conn][]*topic{},
		conns: map[*Conn]struct{}{}, clients: map[string]*Conn{}, watchers: map[*watcher]struct{}{},
		consumers: map[*Consumer]struct{}{}, wildcardConsumers: map[*Consumer]struct{}{},
		consumerCounts: map[message.Destination]int{}, trash: map[string][]*trash{}, peers: map[string]*peer{},
	}
	v.makeCatalogs()
	for name, kind := range define.BuiltInExchanges {
		v.addExchange(exchangeDef{Exchange: define.Exchange{Name: name, Kind: kind}})
	}
	v.topicExchange = v.exchange(message.TopicExchange)
	v.routes.Store(0)
	return v
}

// record stores a definition or, if value is nil, deletes it.
func (v *vhost) record(kind, key string, value any) {
	d := store.Definition{Kind: kind, Key: key}
	if value != nil {
		d.Value = encode(value)
	}
	v.records = append(v.records, d)
	v.changes++
}

// writeRecords must come before any record that depends on them.
func (v *vhost) writeRecords() {
	if len(v.records) > 0 {
		v.broker.store().Append(&store.Batch{Definitions: v.records})
		v.records = nil
	}
}

// reroute must come before any change to the ways that messages take. All such changes until the lock is released are
// then one step for a sender: see routing.find.
func (v *vhost) reroute() { v.routes.Or(1) }

func (v *vhost) unlock() {
	v.writeRecords()
	if v.routes.Load()%2 == 1 {
		v.routes.Add(1)
	}
	v.mu.Unlock()
}

// stop takes the lock, and ends every timer and worker.
func (v *vhost) stop() {
	v.mu.Lock()
	defer v.unlock()
	v.stopped = true
	for q := range v.allQueues() {
		q.reaper.stop()
		q.Stop()
	}
	for t := range v.allTopics() {
		t.reaper.stop()
	}
	for _, t := range v.allTrash() {
		t.reaper.stop()
	}
}

// allConns takes the lock.
func (v *vhost) allConns() []*Conn {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Collect(maps.Keys(v.conns))
}

func lookup[T any](m *sync.Map, name string) *T {
	if value, ok := m.Load(name); ok {
		return value.(*T)
	}
	return nil
}

func values[T any](m *sync.Map) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		m.Range(func(_, value any) bool { return yield(value.(*T)) })
	}
}

// These need no lock. The first three return nil for a name that is missing.

func (v *vhost) queue(name string) *Queue          { return lookup[Queue](&v.queues, name) }
func (v *vhost) exchange(name string) *exchange    { return lookup[exchange](&v.exchanges, name) }
func (v *vhost) topic(name string) *topic          { return lookup[topic](&v.topics, name) }
func (v *vhost) allQueues() iter.Seq[*Queue]       { return values[Queue](&v.queues) }
func (v *vhost) allExchanges() iter.Seq[*exchange] { return values[exchange](&v.exchanges) }
func (v *vhost) allTopics() iter.Seq[*topic]       { return values[topic](&v.topics) }

func (v *vhost) errNoQueue(name string) error {
	return fault.New(fault.NotFound, "no queue '%s' in vhost '%s'", name, v.name)
}

func (v *vhost) errNoExchange(name string) error {
	return fault.New(fault.NotFound, "no exchange '%s' in vhost '%s'", name, v.name)
}

func (b *Broker) errFromFile(kind, name string) error {
	return fault.New(fault.Refused, "%s '%s' is defined in %s: change it there", kind, name, cmp.Or(b.file, "the broker's configuration"))
}
