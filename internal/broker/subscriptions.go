package broker

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

const volatileMark = "volatile;"

// transientDefaults cap a subscriber that is not durable: when it is this far behind it loses its oldest messages.
var transientDefaults = policy.Must(map[string]any{
	"max_messages": 1_000_000, "max_bytes": "256MiB", "on_expiry": policy.Delete,
})

// subscriptionDef makes a queue a subscription to some topics.
type subscriptionDef struct {
	ClientID string            `json:"client_id"`
	Name     string            `json:"name"` // empty if it is one consumer's own
	Topics   []subscribedTopic `json:"topics"`
	Selector string            `json:"selector,omitempty"`
	NoLocal  bool              `json:"no_local,omitempty"`
	Shared   bool              `json:"shared,omitempty"`
	Spelling Spelling          `json:"spelling,omitzero"`
}

type subscribedTopic struct {
	Name      string `json:"name"`           // in ActiveMQ's dialect
	Hash      bool   `json:"hash,omitempty"` // it has a # that is a wildcard
	Temporary bool   `json:"-"`
}

func (t subscribedTopic) literal() bool { return route.ParsePattern(t.Name, dialect(t.Hash)).Literal() }

// subscriptionQueue returns the name of a durable subscription's queue.
func subscriptionQueue(clientID, name string) string {
	return define.SubscriptionPrefix + url.PathEscape(clientID) + "/" + name
}

// volatileQueue returns the name of a volatile subscription's queue. No escaped client id holds a semicolon.
func volatileQueue(clientID, name string) string {
	return define.SubscriptionPrefix + volatileMark + url.PathEscape(clientID) + "/" + name
}

// scope returns the client id under which the connection's subscriptions, or the global ones, are kept.
func (c *Conn) scope(global bool) string {
	if global {
		return ""
	}
	return c.options.ClientID
}

func (s *subscriptionDef) destinations() (topics []message.Destination) {
	for _, t := range s.Topics {
		topics = append(topics, message.Destination{Name: t.Name, Topic: true, Temporary: t.Temporary})
	}
	return topics
}

func (s *subscriptionDef) hasOneTopic() bool {
	return len(s.Topics) == 1 && s.Topics[0].literal()
}

// sameAs reports whether a client that asks for another definition resumes this subscription.
func (s *subscriptionDef) sameAs(asked *subscriptionDef) bool {
	return slices.EqualFunc(s.Topics, asked.Topics, func(a, b subscribedTopic) bool {
		return a.Temporary == b.Temporary && s.interest(a).sameAs(asked.interest(b))
	})
}

// interest returns what the subscription takes from one of its topics.
func (s *subscriptionDef) interest(t subscribedTopic) TopicInterest {
	in := TopicInterest{Key: t.Name, Dialect: dialect(t.Hash), Selector: s.Selector}
	if s.NoLocal {
		in.NotFrom = s.ClientID
	}
	return in
}

// sameAs reports whether a client asks for what a subscription takes already, however its protocol spells that. A
// subscription to the plain name "a.#" cannot serve a client for which that is a wildcard.
func (in TopicInterest) sameAs(asked TopicInterest) bool {
	has, hasNotFrom := selector.CutNoLocal(in.Selector)
	wants, wantsNotFrom := selector.CutNoLocal(asked.Selector)
	wider := asked.Dialect == route.Either && in.Dialect != route.Either && slices.Contains(strings.Split(asked.Key, "."), "#")
	return in.Key == asked.Key && !wider && selector.Same(has, wants) &&
		cmp.Or(in.NotFrom, hasNotFrom) == cmp.Or(asked.NotFrom, wantsNotFrom)
}

// derivations returns what binds the subscription's queue to the topic exchange.
func (s *subscriptionDef) derivations() (list []derivation) {
	for _, t := range s.Topics {
		list = append(list, derivation{key: t.Name, dialect: dialect(t.Hash), selector: s.Selector, noLocal: s.NoLocal, clientID: s.ClientID})
	}
	return list
}

// subscribe returns the queue from which a new consumer gets the messages of some topics.
func (c *Consumer) subscribe(v *vhost, topics []message.Destination) (*Queue, error) {
	conn, spec := c.session.conn, &c.spec
	id := SubscriptionID{ClientID: conn.scope(spec.Global), Name: spec.Subscription, Volatile: spec.Volatile || spec.Subscription == ""}
	if spec.Browse {
		return nil, fault.New(fault.Invalid, "%v cannot be browsed: only a queue can", topics[0])
	}
	def, err := v.defineSubscription(SubscriptionSpec{
		ID: id, Topics: topics, Hash: spec.Hash, Selector: spec.Selector, NoLocal: spec.NoLocal, Shared: spec.Shared,
	}, conn)
	def.AutoDelete = id.Volatile
	switch {
	case err != nil:
		return nil, err
	case id.Name == "":
		def.Name = define.SubscriptionPrefix + strconv.FormatUint(c.id, 10)
		return v.createQueue(def, conn)
	case id.ClientID == "" && !spec.Global:
		return nil, fault.New(fault.Invalid, "the subscription '%s' needs a client id on its connection", id.Name)
	}
	return conn.subscribeByName(def, nil)
}

// defineSubscription checks what a connection asks for, and returns the definition of its queue.
func (v *vhost) defineSubscription(spec SubscriptionSpec, c *Conn) (queueDef, error) {
	id := spec.ID
	s := &subscriptionDef{
		ClientID: id.ClientID, Name: id.Name, Shared: spec.Shared, Selector: strings.TrimSpace(spec.Selector),
		Spelling: spec.Spelling, NoLocal: spec.NoLocal && id.ClientID != "",
	}
	for _, d := range spec.Topics {
		s.Topics = append(s.Topics, subscribedTopic{Name: d.Name, Temporary: d.Temporary, Hash: spec.Hash && strings.Contains(d.Name, "#")})
	}
	if err := cmp.Or(c.maySubscribe(auth.Consume, s), c.mayDivert(spec.Settings)); err != nil {
		return queueDef{}, err
	}
	for i, d := range spec.Topics {
		err := define.CheckName("topic", d.Name)
		if d.Temporary || s.Topics[i].literal() {
			err = v.checkSubscribable(d, c, !id.Volatile)
		}
		if err != nil {
			return queueDef{}, err
		}
	}
	def := queueDef{Name: id.queue(), Kind: subscriptionKind, Durable: !id.Volatile, Declared: spec.Settings, Defaults: c.options.Defaults, Subscription: s}
	if id.Volatile {
		def.Defaults = def.Defaults.With(transientDefaults)
	} else {
		def.Defaults = v.subscriptionDefaults(s.Topics[0].Name, def.Defaults)
	}
	return def, nil
}

func (v *vhost) checkSubscribable(d message.Destination, c *Conn, durably bool) error {
	switch t := v.topic(d.Name); {
	case !d.Temporary:
		return v.openTopic(d, nil)
	case t == nil:
		return errNoTemporaryTopic(d.Name)
	case t.owner != c:
		return fault.New(fault.Locked, "temporary topic '%s' belongs to another connection", d.Name)
	case durably:
		return fault.New(fault.Invalid, "temporary topic '%s' cannot have a durable subscription", d.Name)
	}
	return nil
}

// subscribeByName resumes or joins a subscription. As JMS asks, an idle one that differs is replaced, and its
// messages are lost; but one from the file is never replaced, and serves a client that gives no selector too.
func (c *Conn) subscribeByName(def queueDef, owner *Conn) (*Queue, error) {
	v, s := c.vhost, def.Subscription
	var cannotCreate error
	if def.Durable {
		cannotCreate = c.maySubscribe(auth.Create, s)
	}
	if err := define.CheckName("subscription", s.ClientID+s.Name); err != nil {
		return nil, err
	}
	if q := v.queue(def.Name); q != nil {
		current, fromFile := q.def.Subscription, q.def.FromFile
		same := current.sameAs(s) || fromFile && s.Selector == "" && slices.Equal(current.Topics, s.Topics)
		switch err := c.mayUse(auth.Consume, q.name, q); {
		case err != nil:
			return nil, err
		case q.owner != owner:
			return nil, fault.New(fault.Locked, "the subscription '%s' exists with another owner", s.Name)
		case current.Shared != s.Shared && !fromFile:
			return nil, fault.New(fault.Mismatch, "the subscription '%s' of client '%s' cannot be both shared and unshared: "+
				"unsubscribe it, or choose another name", s.Name, s.ClientID)
		case q.Stats().Consumers > 0 && (!same || !s.Shared):
			return nil, fault.New(fault.InUse, "the subscription '%s' of client '%s' is in use", s.Name, s.ClientID)
		case same:
			return q, nil
		case fromFile:
			return nil, v.broker.errFromFile("with another topic or selector, subscription", s.Name)
		case cannotCreate == nil:
			if err := v.deleteQueue(q, Conditions{}); err != nil {
				return nil, err
			}
		}
	}
	if cannotCreate != nil {
		return nil, cannotCreate
	}
	return v.createQueue(def, owner)
}

// Subscription returns a consumer's spec for resuming a durable subscription of the connection's client id, or a
// global one, as it is.
func (c *Conn) Subscription(name string, global bool) (spec ConsumerSpec, err error) {
	err = c.change(func(v *vhost) error {
		q, err := c.namedSubscription(SubscriptionID{ClientID: c.scope(global), Name: name}, auth.Consume)
		if err != nil {
			return err
		}
		s := q.def.Subscription
		spec = ConsumerSpec{Subscription: name, Global: global, Shared: s.Shared, Selector: s.Selector, NoLocal: s.NoLocal}
		for _, t := range s.Topics {
			spec.From, spec.Hash = append(spec.From, message.Destination{Name: t.Name, Topic: true}), spec.Hash || t.Hash
		}
		return nil
	})
	return spec, err
}

// Unsubscribe deletes a durable subscription of the connection's client id, or a global one, with its messages.
func (c *Conn) Unsubscribe(name string, global bool) error {
	return c.EndSubscription(SubscriptionID{ClientID: c.scope(global), Name: name})
}

// subscriptionsTo returns the durable subscriptions that are to just one topic, and not the file's.
func (v *vhost) subscriptionsTo(d message.Destination) (list []*Queue) {
	for q := range v.allQueues() {
		if q.isSubscription() && q.def.Subscription.hasOneTopic() && q.destination() == d && !q.def.FromFile {
			list = append(list, q)
		}
	}
	return list
}

func (v *vhost) checkUnsubscribed(topic message.Destination) error {
	if v.consumerCounts[topic] > 0 {
		return fault.New(fault.Mismatch, "topic '%s' still has subscribers", topic.Name)
	}
	return nil
}
