package broker

import (
	"cmp"
	"strconv"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/selector"
	"github.com/pabal-mq/pabal/internal/store"
)

// origin says how a queue came to be, which decides what a client's first declare may change.
type origin string

const (
	declared    origin = ""             // nothing
	implied     origin = "implied"      // by first use or the file: its arguments
	deadLetters origin = "dead-letters" // as a policy's target: its flags too, though it stays durable
)

// queueDef is all that defines a queue. It is stored if the queue is durable.
type queueDef struct {
	ID     store.QueueID `json:"id"`
	VHost  string        `json:"vhost"`
	Name   string        `json:"name"`
	Kind   queueKind     `json:"kind,omitempty"`
	Origin origin        `json:"origin,omitempty"`

	Durable        bool `json:"durable"`
	SaidNotDurable bool `json:"said_not_durable,omitempty"` // by the declare that it adopted
	AutoDelete     bool `json:"auto_delete,omitempty"`
	temporary      bool

	Arguments map[string]string `json:"arguments,omitempty"`
	Declared  policy.Layer      `json:"declared,omitempty"`
	Defaults  policy.Layer      `json:"defaults,omitempty"`

	FromFile     bool         `json:"from_file,omitempty"`
	FileSettings policy.Layer `json:"file_settings,omitempty"`
	Selector     string       `json:"selector,omitempty"`

	Changed policy.Layer `json:"changed,omitempty"` // by administrators
	Paused  bool         `json:"paused,omitempty"`

	Subscription *subscriptionDef `json:"subscription,omitempty"`
}

// settings returns those that are the queue's own.
func (def *queueDef) settings() policy.Layer {
	return def.FileSettings.With(def.Declared).With(def.Changed)
}

// Queue is a queue in a virtual host.
type Queue struct {
	*queue.Queue
	vhost   *vhost
	name    string
	owner   *Conn // of an exclusive or temporary one
	kind    queueKind
	durable bool
	uses    uses
	keys    window
	standIn *standIn // if it only stands for a peer's queue; then it has no Queue

	selector     atomic.Pointer[selector.Selector] // what it takes at all
	subscribedTo atomic.Pointer[subscriptionDef]
	from         atomic.Pointer[message.Destination] // nil if that differs from message to message
	lasting      atomic.Bool                         // it is durable, and not auto-delete

	// Guarded by the virtual host's lock.
	def          queueDef
	selectorText string                // of the selector that is in force
	bindings     map[*binding]struct{} // that lead to it
	derived      []*tableBinding       // on the topic exchange, by its subscription or a virtual topic
	derivedFrom  []derivation          // what those are made of
	reaper       reaper
	removal      removal      // as the reaper last knew it
	chosenAt     message.Time // when it was made, or last got a consumer
	resume       func()       // while it is paused
}

// Name returns the queue's name.
func (q *Queue) Name() string { return q.name }

func (def *queueDef) destination() message.Destination {
	if s := def.Subscription; s != nil {
		return message.Destination{Name: s.Topics[0].Name, Topic: true, Temporary: s.Topics[0].Temporary}
	}
	return message.Destination{Name: def.Name, Temporary: def.temporary}
}

func (q *Queue) destination() message.Destination { return q.def.destination() }

func (q *Queue) event(removed bool) Event { return destinationEvent(q.destination(), q.owner, removed) }

func (q *Queue) errFull() error {
	return fault.New(fault.Full, "queue '%s' is at its limit and refuses the message: consume from it, or raise the limit", q.name)
}

func (q *Queue) gate(size int, patient bool) hold {
	retry, full := q.Gate(size, patient)
	if !full {
		return hold{retry: retry}
	}
	return hold{retry: retry, reason: "queue '" + q.name + "' is at its limit"}
}

func (q *Queue) save() { q.vhost.saveQueue(&q.def) }

func (v *vhost) saveQueue(def *queueDef) {
	if def.Durable {
		v.record(kindQueue, def.key(), def)
	}
}

func (def *queueDef) key() string { return strconv.FormatUint(uint64(def.ID), 10) }

// policiesFor returns those that may apply to a queue.
func (v *vhost) policiesFor(def *queueDef) policy.Set {
	if def.Name == UnroutedQueue || def.Kind == schedulerKind || def.Kind == linkKind {
		return policy.Set{}
	}
	return v.rules.Load().policies
}

// resolve returns the settings that a queue has under the current rules.
func (v *vhost) resolve(def *queueDef) policy.Resolved {
	s := v.policiesFor(def).Resolve(def.destination(), def.settings(), def.Defaults)
	if !def.lossy() {
		s.DropOnlyAt(def.Declared, def.Defaults)
	}
	return s
}

// lossy says whether the queue is that of a subscriber who must never hold a producer back.
func (def *queueDef) lossy() bool { return def.Kind == subscriptionKind && !def.Durable }

// refresh brings a queue into line with its definition and the rules, after either has changed.
func (q *Queue) refresh() error {
	filter, err := define.CompileSelector(q.def.Selector)
	if err != nil {
		return err
	}
	if err := q.deriveBindings(); err != nil {
		return err
	}
	if q.selectorText != q.def.Selector {
		q.vhost.reroute()
		q.selector.Store(filter)
		q.selectorText = q.def.Selector
	}
	q.lasting.Store(q.def.Durable && !q.def.AutoDelete)
	q.subscribedTo.Store(q.def.Subscription)
	from := new(q.destination())
	if q.isSubscription() && !q.def.Subscription.hasOneTopic() {
		from = nil
	}
	q.from.Store(from)
	q.Configure(q.vhost.resolve(&q.def))
	if q.def.Paused && q.resume == nil {
		q.resume = q.Pause()
	} else if !q.def.Paused && q.resume != nil {
		q.resume()
		q.resume = nil
	}
	q.watchUse()
	q.touch()
	return nil
}

// createQueue makes and stores a new queue. If a deleted one of its name still has a trash, the new one takes over its
// storage, so that an undo can put the messages back where they were.
func (v *vhost) createQueue(def queueDef, owner *Conn) (*Queue, error) {
	def.Durable = (def.Durable || def.Name == UnroutedQueue) && owner == nil
	var storage *queue.Queue
	if owner == nil {
		storage = v.deletedStorage(&def)
	}
	return v.createQueueOn(storage, def, owner)
}

// createQueueOn is createQueue with the storage of a deleted queue, or with nil a new one.
func (v *vhost) createQueueOn(storage *queue.Queue, def queueDef, owner *Conn) (*Queue, error) {
	if def.Kind == ordinaryKind {
		if err := cmp.Or(define.CheckQueueName(def.Name), checkUnrouted(&def, owner)); err != nil {
			return nil, err
		}
	}
	if v.stopped {
		return nil, errStopped
	}
	def.ID, def.VHost = store.QueueID(v.broker.ids.take(1)), v.name
	if storage != nil {
		def.ID = storage.ID()
	}
	v.saveQueue(&def)
	v.writeRecords() // before a send can find it
	return v.addQueue(storage, def, owner)
}

// newQueue returns a queue that is not yet part of the virtual host.
func (v *vhost) newQueue(storage *queue.Queue, def queueDef, owner *Conn) *Queue {
	q := &Queue{Queue: storage, vhost: v, name: def.Name, owner: owner, kind: def.Kind, durable: def.Durable, def: def}
	q.keys.queue, q.chosenAt = q, message.Now()
	config := queue.Config{
		ID: def.ID, Name: def.Name, Durable: def.Durable, Lossy: def.lossy(), Transit: def.Kind == linkKind,
		Settings: v.resolve(&def), Mover: q.move,
	}
	if storage == nil {
		q.Queue = queue.New(&v.broker.shared, config)
	} else {
		storage.Revive(config)
	}
	return q
}

func (v *vhost) addQueue(storage *queue.Queue, def queueDef, owner *Conn) (*Queue, error) {
	v.reroute()
	q := v.newQueue(storage, def, owner)
	if err := q.refresh(); err != nil {
		return nil, err
	}
	v.queues.Store(q.name, q)
	if owner != nil {
		owner.owned[q] = struct{}{}
	}
	if !q.hidden() {
		v.announce(q.event(false))
	}
	for c := range v.wildcardConsumers {
		c.attachIfMatching(q)
	}
	return q, nil
}

// ensureQueue returns the queue with a name, which is created if it is missing.
func (v *vhost) ensureQueue(def queueDef) (*Queue, error) {
	if q := v.queue(def.Name); q != nil {
		return q, nil
	}
	return v.createQueue(def, nil)
}

// unrouted returns the queue for a message that has nowhere else to go. It takes the lock if it has to.
func (v *vhost) unrouted() (*Queue, error) {
	if q := v.queue(UnroutedQueue); q != nil {
		return q, nil
	}
	v.mu.Lock()
	defer v.unlock()
	return v.ensureQueue(queueDef{Name: UnroutedQueue, Durable: true, Origin: deadLetters})
}

// openQueue returns a queue that a client names, and creates an ordinary one on its first use, with the creator's
// defaults if there is a creator.
func (v *vhost) openQueue(d message.Destination, creator *Conn) (*Queue, error) {
	if q := v.queue(d.Name); q != nil {
		return q, nil
	}
	if d.Temporary {
		return nil, fault.New(fault.NotFound, "temporary queue '%s' does not exist: its connection has closed or deleted it", d.Name)
	}
	if isGenerated(d.Name) {
		return nil, v.errNoQueue(d.Name)
	}
	def := queueDef{Name: d.Name, Durable: true, Origin: implied}
	if creator != nil {
		def.Defaults = creator.options.Defaults
	}
	return v.createQueue(def, nil)
}

// checkAccess fails unless a queue exists, is no other connection's, and the user may do something with it. It needs
// no lock.
func (v *vhost) checkAccess(name string, q *Queue, c *Conn, a auth.Action) error {
	switch err := c.mayUse(a, name, q); {
	case err != nil:
		return err
	case q == nil || q.internal() && !c.admin:
		return v.errNoQueue(name)
	case q.owner != nil && q.owner != c && !c.admin:
		return fault.New(fault.Locked, "cannot obtain exclusive access to locked queue '%s' in vhost '%s': "+
			"it belongs to another connection", name, v.name)
	}
	return nil
}
