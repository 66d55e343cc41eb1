package broker

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// unclaimedDefaults remove a shared volatile subscription whose first consumer never came.
var unclaimedDefaults = policy.Must(map[string]any{"remove_unused_after": "1m"})

// SubscriptionID names a subscription. Volatile ones have a name space of their own.
type SubscriptionID struct {
	ClientID string // empty for one that any client may use
	Name     string
	Volatile bool // it is not durable
}

// queue returns the name of the subscription's queue.
func (id SubscriptionID) queue() string {
	if id.Volatile {
		return volatileQueue(id.ClientID, id.Name)
	}
	return subscriptionQueue(id.ClientID, id.Name)
}

// SubscriptionSpec describes a subscription that has a name.
type SubscriptionSpec struct {
	ID       SubscriptionID
	Topics   []message.Destination
	Hash     bool // as in ConsumerSpec
	Selector string
	NoLocal  bool // leave out the messages whose Sender is the ID's client

	Spelling Spelling
	// Shared lets it have several consumers. If it is volatile too, it ends when the last one leaves.
	Shared bool
	// Temporary makes a volatile, unshared one belong to the connection, and end with it.
	Temporary bool
	// Settings is what the client's arguments mean.
	Settings policy.Layer
}

// Spelling is how a subscription's client wrote it, for a protocol that has to say that back. It is only kept.
type Spelling struct {
	Topic    string `json:"topic,omitempty"`
	Selector string `json:"selector,omitempty"`
}

// SubscriptionInfo describes a subscription that exists.
type SubscriptionInfo struct {
	SubscriptionSpec
	QueueInfo
	FromFile bool
}

// Subscribe makes a subscription that collects messages before it has a consumer, or leaves it be if it exists as
// described. EndSubscription deletes it.
func (c *Conn) Subscribe(spec SubscriptionSpec) error {
	if spec.ID.Name == "" || len(spec.Topics) == 0 {
		return fault.New(fault.Invalid, "a subscription needs a name and a topic")
	}
	if _, err := define.CompileSelector(spec.Selector); err != nil {
		return err
	}
	spec.Topics = slices.Clone(spec.Topics)
	for i, d := range spec.Topics {
		spec.Topics[i] = c.vhost.canonical(d)
	}
	return c.change(func(v *vhost) error {
		def, err := v.defineSubscription(spec, c)
		if err != nil {
			return err
		}
		var owner *Conn
		if def.AutoDelete = spec.ID.Volatile && spec.Shared; def.AutoDelete {
			maps.Copy(def.Defaults, unclaimedDefaults)
		} else if spec.ID.Volatile && spec.Temporary {
			owner = c
		}
		_, err = c.subscribeByName(def, owner)
		return err
	})
}

func (c *Conn) namedSubscription(id SubscriptionID, a auth.Action) (*Queue, error) {
	if q := c.vhost.queue(id.queue()); q != nil && q.isSubscription() {
		return q, c.mayUse(a, q.name, q)
	}
	return nil, fault.New(fault.NotFound, "client '%s' has no subscription '%s'", id.ClientID, id.Name)
}

// InspectSubscription describes a subscription. It does not wait.
func (c *Conn) InspectSubscription(id SubscriptionID) (SubscriptionInfo, error) {
	q, err := c.namedSubscription(id, auth.Any)
	if err != nil {
		return SubscriptionInfo{}, err
	}
	c.vhost.mu.Lock()
	defer c.vhost.unlock()
	return q.subscriptionInfo(), nil
}

// Subscriptions describes the subscriptions that have a name and take just one topic. It does not wait.
func (c *Conn) Subscriptions(topic string) (list []SubscriptionInfo) {
	for q := range c.vhost.allQueues() {
		if from := q.from.Load(); q.isSubscription() && from != nil && from.Name == topic && c.mayUse(auth.Any, q.name, q) == nil {
			c.vhost.mu.Lock()
			if q.def.Subscription.Name != "" {
				list = append(list, q.subscriptionInfo())
			}
			c.vhost.unlock()
		}
	}
	return list
}

func (q *Queue) subscriptionInfo() SubscriptionInfo {
	s := q.def.Subscription
	return SubscriptionInfo{QueueInfo: QueueInfo{Name: q.name, Stats: q.Stats()}, FromFile: q.def.FromFile, SubscriptionSpec: SubscriptionSpec{
		ID: SubscriptionID{ClientID: s.ClientID, Name: s.Name, Volatile: !q.def.Durable}, Topics: s.destinations(),
		Hash:     s.Topics[0].Hash,
		Selector: s.Selector, NoLocal: s.NoLocal, Spelling: s.Spelling, Shared: s.Shared, Temporary: q.owner != nil,
		Settings: q.def.Declared,
	}}
}

// checkSubscriber lets in the owner's user: each session of a resource adapter has a connection of its own.
func (q *Queue) checkSubscriber(c *Conn) error {
	if q.owner != nil && q.owner.options.User != c.options.User {
		return fault.New(fault.Locked, "the subscription '%s' belongs to another user's connection", q.def.Subscription.Name)
	}
	return nil
}

// EndSubscription deletes a subscription that has no consumer, with its messages.
func (c *Conn) EndSubscription(id SubscriptionID) error {
	return c.change(func(v *vhost) error {
		q, err := c.namedSubscription(id, auth.Consume|auth.Manage)
		if err == nil {
			err = q.checkSubscriber(c)
		}
		switch {
		case err != nil:
			return err
		case q.def.FromFile:
			return v.broker.errFromFile("subscription", id.Name)
		}
		if err := v.deleteQueue(q, Conditions{Unused: true}); fault.CodeOf(err) == fault.Mismatch {
			return fault.New(fault.InUse, "the subscription '%s' is in use: close its subscribers first", id.Name)
		} else if err != nil {
			return err
		}
		v.tell(message.Destination{Name: q.name}, message.Now())
		return nil
	})
}

// SubscriptionOf returns the subscription that has a queue, unless that is an ordinary one or a consumer's own.
func SubscriptionOf(queue string) (id SubscriptionID, named bool) {
	rest, subscription := strings.CutPrefix(queue, define.SubscriptionPrefix)
	rest, id.Volatile = strings.CutPrefix(rest, volatileMark)
	client, name, named := strings.Cut(rest, "/")
	id.ClientID, _ = url.PathUnescape(client)
	id.Name = name
	return id, subscription && named
}
