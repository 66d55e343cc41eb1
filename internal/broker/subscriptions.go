package broker

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
)

const subscriptionPrefix = reservedPrefix + "sub."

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
}

type subscribedTopic struct {
	Name      string `json:"name"`           // in ActiveMQ's dialect
	Hash      bool   `json:"hash,omitempty"` // it has a # that is a wildcard
	Temporary bool   `json:"-"`
}

func (t subscribedTopic) literal() bool { return route.ParsePattern(t.Name, dialect(t.Hash)).Literal() }

// subscriptionQueue returns the name of a durable subscription's queue.
func subscriptionQueue(clientID, name string) string {
	return subscriptionPrefix + url.PathEscape(clientID) + "/" + name
}

// volatileQueue returns the name of a volatile subscription's queue. No escaped client id holds a semicolon.
func volatileQueue(clientID, name string) string {
	return subscriptionPrefix + "volatile;" + url.PathEscape(clientID) + "/" + name
}

// scope returns the client id under which the connection's subscriptions, or the global ones, are kept.
func (c *Conn) scope(global bool) string {
	if global {
		return ""
	}
	return c.options.ClientID
}

func (s *subscriptionDef) hasOneTopic() bool {
	return len(s.Topics) == 1 && s.Topics[0].literal()
}

func (s *subscriptionDef) sameAs(other *subscriptionDef) bool {
	return slices.Equal(s.Topics, other.Topics) && s.Selector == other.Selector && s.NoLocal == other.NoLocal
}

// bindings returns what binds the subscription's queue to the topic exchange.
func (s *subscriptionDef) bindings(q *Queue) ([]*tableBinding, error) {
	filter, err := compileSelector(s.Selector)
	if err != nil {
		return nil, err
	}
	codecs := q.vhost.broker.shared.Codecs
	accepts := func(m *message.Message) bool {
		return (!s.NoLocal || m.Extra == nil || m.Extra.Sender != s.ClientID) && filter.Matches(m, codecs)
	}
	if filter == nil && !s.NoLocal {
		accepts = nil
	}
	var bindings []*tableBinding
	for _, t := range s.Topics {
		bindings = append(bindings, &tableBinding{Key: t.Name, Dialect: dialect(t.Hash), Filter: accepts, Queue: q})
	}
	return bindings, nil
}

// subscribe returns the queue from which a new consumer gets the messages of some topics.
func (v *vhost) subscribe(c *Consumer, topics []message.Destination) (*Queue, error) {
	conn := c.session.conn
	s := &subscriptionDef{
		ClientID: conn.scope(c.spec.Global), Name: c.spec.Subscription, Shared: c.spec.Shared,
		Selector: strings.TrimSpace(c.spec.Selector),
	}
	s.NoLocal = c.spec.NoLocal && s.ClientID != ""
	if c.spec.Browse {
		return nil, failf(Invalid, "%v cannot be browsed: only a queue can", topics[0])
	}
	durable := s.Name != "" && !c.spec.Volatile
	for _, d := range topics {
		t := subscribedTopic{Name: d.Name, Temporary: d.Temporary, Hash: c.spec.Hash && strings.Contains(d.Name, "#")}
		err := checkName("topic", d.Name)
		if d.Temporary || t.literal() {
			err = v.checkSubscribable(d, conn, durable)
		}
		if err != nil {
			return nil, err
		}
		s.Topics = append(s.Topics, t)
	}
	def := queueDef{Durable: durable, AutoDelete: !durable, Defaults: conn.options.Defaults, Subscription: s}
	if !durable {
		def.Defaults = policy.Layer{}
		maps.Copy(def.Defaults, conn.options.Defaults)
		maps.Copy(def.Defaults, transientDefaults)
	}
	switch {
	case s.Name == "":
		def.Name = subscriptionPrefix + strconv.FormatUint(c.id, 10)
		return v.createQueue(def, conn)
	case s.ClientID == "" && !c.spec.Global:
		return nil, failf(Invalid, "the subscription '%s' needs a client id on its connection", s.Name)
	case durable:
		def.Name = subscriptionQueue(s.ClientID, s.Name)
	default:
		def.Name = volatileQueue(s.ClientID, s.Name)
	}
	return v.subscribeByName(def)
}

func (v *vhost) checkSubscribable(d message.Destination, c *Conn, durably bool) error {
	switch t := v.topic(d.Name); {
	case !d.Temporary:
		return v.openTopic(d, nil)
	case t == nil:
		return errNoTemporaryTopic(d.Name)
	case t.owner != c:
		return failf(Locked, "temporary topic '%s' belongs to another connection", d.Name)
	case durably:
		return failf(Invalid, "temporary topic '%s' cannot have a durable subscription", d.Name)
	}
	return nil
}

// subscribeByName resumes or joins a subscription. As JMS asks, an idle one that differs is replaced, and its
// messages are lost; but one from the file is never replaced, and serves a client that gives no selector too.
func (v *vhost) subscribeByName(def queueDef) (*Queue, error) {
	s := def.Subscription
	if err := checkName("subscription", s.ClientID+s.Name); err != nil {
		return nil, err
	}
	if q := v.queue(def.Name); q != nil {
		current, fromFile := q.def.Subscription, q.def.FromFile
		same := current.sameAs(s) || fromFile && s.Selector == "" && slices.Equal(current.Topics, s.Topics)
		switch {
		case current.Shared != s.Shared && !fromFile:
			return nil, failf(Mismatch, "the subscription '%s' of client '%s' cannot be both shared and unshared: "+
				"unsubscribe it, or choose another name", s.Name, s.ClientID)
		case q.Stats().Consumers > 0 && !(same && s.Shared):
			return nil, failf(InUse, "the subscription '%s' of client '%s' is in use", s.Name, s.ClientID)
		case same:
			return q, nil
		case fromFile:
			return nil, errFromFile("with another topic or selector, subscription", s.Name)
		}
		v.removeQueue(q)
	}
	return v.createQueue(def, nil)
}

// Subscription returns a consumer's spec for resuming a durable subscription of the connection's client id, or a
// global one, as it is.
func (c *Conn) Subscription(name string, global bool) (spec ConsumerSpec, err error) {
	err = c.change(func(v *vhost) error {
		q, err := c.durableSubscription(name, global)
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

func (c *Conn) durableSubscription(name string, global bool) (*Queue, error) {
	q := c.vhost.queue(subscriptionQueue(c.scope(global), name))
	if q == nil || !q.subscription {
		return nil, failf(NotFound, "client '%s' has no durable subscription '%s'", c.scope(global), name)
	}
	return q, nil
}

// Unsubscribe deletes a durable subscription of the connection's client id, or a global one, with its messages.
func (c *Conn) Unsubscribe(name string, global bool) error {
	return c.change(func(v *vhost) error {
		q, err := c.durableSubscription(name, global)
		switch {
		case err != nil:
			return err
		case q.def.FromFile:
			return errFromFile("subscription", name)
		}
		if _, err := v.deleteQueue(q, Conditions{Unused: true}); err != nil {
			return failf(InUse, "the durable subscription '%s' is in use: close its subscriber first", name)
		}
		return nil
	})
}

// removeSubscriptionsTo deletes the idle durable subscriptions that clients have made to just one topic.
func (v *vhost) removeSubscriptionsTo(d message.Destination) {
	for q := range v.allQueues() {
		if q.subscription && q.def.Subscription.hasOneTopic() && q.destination() == d && !q.def.FromFile {
			_, _ = v.deleteQueue(q, Conditions{Unused: true}) // one that is in use stays
		}
	}
}
