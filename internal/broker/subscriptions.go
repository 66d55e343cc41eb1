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
	Name     string            `json:"name"` // empty if it is not durable
	Topics   []subscribedTopic `json:"topics"`
	Selector string            `json:"selector,omitempty"`
	NoLocal  bool              `json:"no_local,omitempty"`
}

type subscribedTopic struct {
	Name      string `json:"name"` // in ActiveMQ's dialect
	Temporary bool   `json:"-"`
}

// subscriptionQueue returns the name of a durable subscription's queue.
func subscriptionQueue(clientID, name string) string {
	return subscriptionPrefix + url.PathEscape(clientID) + "/" + name
}

func (s *subscriptionDef) hasOneTopic() bool {
	return len(s.Topics) == 1 && route.ParsePattern(s.Topics[0].Name, route.ActiveMQ).Literal()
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
		bindings = append(bindings, &tableBinding{Key: t.Name, Dialect: route.ActiveMQ, Filter: accepts, Queue: q})
	}
	return bindings, nil
}

// subscribe returns the queue from which a new consumer gets the messages of some topics.
func (v *vhost) subscribe(c *Consumer, topics []message.Destination) (*Queue, error) {
	conn := c.session.conn
	s := &subscriptionDef{
		ClientID: conn.options.ClientID, Name: c.spec.Subscription,
		Selector: strings.TrimSpace(c.spec.Selector), NoLocal: c.spec.NoLocal && conn.options.ClientID != "",
	}
	if c.spec.Browse {
		return nil, failf(Invalid, "%v cannot be browsed: only a queue can", topics[0])
	}
	for _, d := range topics {
		if err := v.checkSubscribable(d, conn, s.Name != ""); err != nil {
			return nil, err
		}
		s.Topics = append(s.Topics, subscribedTopic{Name: d.Name, Temporary: d.Temporary})
	}
	if s.Name != "" {
		return v.subscribeDurably(s, conn)
	}
	defaults := policy.Layer{}
	maps.Copy(defaults, conn.options.Defaults)
	maps.Copy(defaults, transientDefaults)
	name := subscriptionPrefix + strconv.FormatUint(c.id, 10)
	return v.createQueue(queueDef{Name: name, AutoDelete: true, Defaults: defaults, Subscription: s}, conn)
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

// subscribeDurably resumes a durable subscription. As JMS asks, one that differs is replaced, and its messages are
// lost; but one from the file is never replaced, and serves a client that gives no selector too.
func (v *vhost) subscribeDurably(s *subscriptionDef, c *Conn) (*Queue, error) {
	if s.ClientID == "" {
		return nil, failf(Invalid, "the durable subscription '%s' needs a client id on its connection", s.Name)
	}
	if err := checkName("subscription", s.ClientID+s.Name); err != nil {
		return nil, err
	}
	name := subscriptionQueue(s.ClientID, s.Name)
	if q := v.queue(name); q != nil {
		current := q.def.Subscription
		switch {
		case q.Stats().Consumers > 0:
			return nil, failf(InUse, "the durable subscription '%s' of client '%s' is in use", s.Name, s.ClientID)
		case current.sameAs(s), q.def.FromFile && s.Selector == "" && slices.Equal(current.Topics, s.Topics):
			return q, nil
		case q.def.FromFile:
			return nil, errFromFile("with another topic or selector, subscription", s.Name)
		}
		v.removeQueue(q)
	}
	return v.createQueue(queueDef{Name: name, Durable: true, Defaults: c.options.Defaults, Subscription: s}, nil)
}

// Unsubscribe deletes a durable subscription of the connection's client id, with its messages.
func (c *Conn) Unsubscribe(name string) error {
	return c.change(func(v *vhost) error {
		q := v.queue(subscriptionQueue(c.options.ClientID, name))
		switch {
		case q == nil:
			return failf(NotFound, "client '%s' has no durable subscription '%s'", c.options.ClientID, name)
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
