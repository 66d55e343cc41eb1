package broker

import (
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/selector"
	"github.com/pabal-mq/pabal/internal/store"
)

// The broker's own queues, to which no policy applies.
const (
	// UnroutedQueue takes the dead letters that have nowhere else to go.
	UnroutedQueue = "pabal.unrouted"
	// scheduledQueue holds the delayed messages of topics and exchanges, which are routed when they are due.
	scheduledQueue = reservedPrefix + "scheduled"
	// reservedPrefix starts the names that are never created on first use.
	reservedPrefix = "amq."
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
	Trash        *trashDef        `json:"trash,omitempty"`
}

// settings returns those that are the queue's own.
func (def *queueDef) settings() policy.Layer {
	return def.FileSettings.With(def.Declared).With(def.Changed)
}

// Queue is a queue in a virtual host.
type Queue struct {
	*queue.Queue
	vhost        *vhost
	name         string
	owner        *Conn // of an exclusive or temporary one
	subscription bool
	keys         window
	standIn      *standIn // if it only stands for a peer's queue; then it has no Queue

	selector     atomic.Pointer[selector.Selector] // what it takes at all
	subscribedTo atomic.Pointer[subscriptionDef]
	from         atomic.Pointer[message.Destination] // nil if that differs from message to message

	// Guarded by the virtual host's lock.
	def      queueDef
	bindings map[*binding]struct{} // that lead to it
	derived  []*tableBinding       // on the topic exchange, by its subscription or a virtual topic
	reaper   reaper
	chosenAt message.Time // when it was made, or last got a consumer
	resume   func()       // while it is paused
}

// Name returns the queue's name.
func (q *Queue) Name() string { return q.name }

// hidden says whether the queue is one that clients do not know as a destination.
func (q *Queue) hidden() bool { return isBrokersOwn(q.name) }

func (q *Queue) destination() message.Destination {
	if s := q.def.Subscription; s != nil {
		return message.Destination{Name: s.Topics[0].Name, Topic: true, Temporary: s.Topics[0].Temporary}
	}
	return message.Destination{Name: q.name, Temporary: q.def.temporary}
}

func (q *Queue) event(removed bool) Event { return destinationEvent(q.destination(), q.owner, removed) }

func (q *Queue) errFull() error {
	return failf(Full, "queue '%s' is at its limit and refuses the message: consume from it, or raise the limit", q.name)
}

func (q *Queue) gate(size int, patient bool) hold {
	retry, full := q.Gate(size, patient)
	if !full {
		return hold{retry: retry}
	}
	return hold{retry: retry, reason: "queue '" + q.name + "' is at its limit"}
}

func (q *Queue) save() {
	if q.def.Durable {
		q.vhost.record(kindQueue, strconv.FormatUint(uint64(q.def.ID), 10), q.def)
	}
}

// policies returns those that may apply to the queue.
func (q *Queue) policies() policy.Set {
	if q.name == UnroutedQueue || q.hidden() && !q.subscription {
		return policy.Set{}
	}
	return q.vhost.rules.Load().policies
}

// resolve returns the settings that the queue has under the current rules.
func (q *Queue) resolve() policy.Settings {
	return q.policies().Resolve(q.destination(), q.def.settings(), q.def.Defaults)
}

// refresh brings a queue into line with its definition and the rules, after either has changed.
func (q *Queue) refresh() error {
	filter, err := compileSelector(q.def.Selector)
	if err != nil {
		return err
	}
	if err := q.deriveBindings(); err != nil {
		return err
	}
	q.selector.Store(filter)
	q.subscribedTo.Store(q.def.Subscription)
	from := new(q.destination())
	if q.subscription && !q.def.Subscription.hasOneTopic() {
		from = nil
	}
	q.from.Store(from)
	q.Configure(q.resolve())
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

// createQueue makes and stores a new queue.
func (v *vhost) createQueue(def queueDef, owner *Conn) (*Queue, error) {
	if err := checkName("queue", def.Name); err != nil && def.Subscription == nil {
		return nil, err
	}
	if v.stopped {
		return nil, errStopped
	}
	def.ID, def.VHost = store.QueueID(v.broker.ids.take(1)), v.name
	def.Durable = def.Durable && owner == nil
	(&Queue{vhost: v, def: def}).save()
	v.writeRecords() // before a send can find it
	return v.addQueue(def, owner)
}

func (v *vhost) addQueue(def queueDef, owner *Conn) (*Queue, error) {
	q := &Queue{vhost: v, name: def.Name, owner: owner, subscription: def.Subscription != nil, def: def}
	q.keys.queue, q.chosenAt = q, message.Now()
	q.Queue = queue.New(&v.broker.shared, queue.Config{
		ID: def.ID, Name: def.Name, Durable: def.Durable, Lossy: q.subscription && !def.Durable, Transit: isOutbound(def.Name),
		Settings: q.resolve(), Mover: q.move,
	})
	if err := q.refresh(); err != nil {
		return nil, err
	}
	v.queues.Store(q.name, q)
	if def.Trash != nil {
		v.trash[q] = struct{}{}
	}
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

// ownQueue returns one of the broker's own queues. It takes the lock if it has to.
func (v *vhost) ownQueue(name string) (*Queue, error) {
	if q := v.queue(name); q != nil {
		return q, nil
	}
	v.mu.Lock()
	defer v.unlock()
	return v.ensureQueue(queueDef{Name: name, Durable: true, Origin: deadLetters})
}

// openQueue returns a queue that a client names, and creates an ordinary one on its first use, with the creator's
// defaults if there is a creator.
func (v *vhost) openQueue(d message.Destination, creator *Conn) (*Queue, error) {
	if q := v.queue(d.Name); q != nil {
		return q, nil
	}
	if d.Temporary {
		return nil, failf(NotFound, "temporary queue '%s' does not exist: its connection has closed or deleted it", d.Name)
	}
	if strings.HasPrefix(d.Name, reservedPrefix) {
		return nil, v.errNoQueue(d.Name)
	}
	def := queueDef{Name: d.Name, Durable: true, Origin: implied}
	if creator != nil {
		def.Defaults = creator.options.Defaults
	}
	return v.createQueue(def, nil)
}

// queueOnFirstUse is openQueue for a send. It takes the lock.
func (v *vhost) queueOnFirstUse(d message.Destination, creator *Conn) (*Queue, error) {
	v.mu.Lock()
	defer v.unlock()
	return v.openQueue(d, creator)
}

// checkAccess fails unless a queue exists, is no other connection's, and the user may do something with it. It needs
// no lock.
func (v *vhost) checkAccess(name string, q *Queue, c *Conn, a auth.Action) error {
	switch err := c.mayUse(a, name, q); {
	case err != nil:
		return err
	case q == nil || q.hidden() && !q.subscription && !c.admin:
		return v.errNoQueue(name)
	case q.owner != nil && q.owner != c && !c.admin:
		return failf(Locked, "cannot obtain exclusive access to locked queue '%s' in vhost '%s': "+
			"it belongs to another connection", name, v.name)
	}
	return nil
}

// Conditions says what a deletion requires.
type Conditions struct {
	Unused bool // no consumers; of an exchange, no bindings
	Empty  bool
}

// deleteQueue deletes a queue if the conditions hold, and returns how many ready messages it had.
func (v *vhost) deleteQueue(q *Queue, when Conditions) (int64, error) {
	return v.deleteQueueIf(q, func(s queue.Stats) error { return q.check(when, s) })
}

func (q *Queue) check(when Conditions, s queue.Stats) error {
	switch {
	case when.Unused && s.Consumers > 0:
		return failf(Mismatch, "queue '%s' in vhost '%s' in use", q.name, q.vhost.name)
	case when.Empty && s.Ready+s.Retrying+s.Scheduled > 0:
		return failf(Mismatch, "queue '%s' in vhost '%s' not empty", q.name, q.vhost.name)
	}
	return nil
}

func (v *vhost) removeQueue(q *Queue) { _, _ = v.deleteQueue(q, Conditions{}) }

// deleteQueueIf deletes the definitions, in one batch, before the entries. A start purges what a crash between the
// two leaves.
func (v *vhost) deleteQueueIf(q *Queue, allow func(queue.Stats) error) (int64, error) {
	if v.queue(q.name) != q {
		return 0, nil
	}
	stats, err := q.Delete(func(s queue.Stats) error {
		if err := allow(s); err != nil {
			return err
		}
		if q.def.Durable {
			v.record(kindQueue, strconv.FormatUint(uint64(q.def.ID), 10), nil)
		}
		for b := range q.bindings {
			v.unbind(b)
		}
		v.writeRecords()
		return nil
	})
	if err != nil {
		return 0, err
	}
	v.queues.Delete(q.name)
	q.touch()
	delete(v.trash, q)
	v.records = append(v.records, q.keys.clear()...)
	q.setDerived(nil)
	q.reaper.stop()
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	if !q.hidden() {
		v.announce(q.event(true))
	}
	return stats.Ready, nil
}
