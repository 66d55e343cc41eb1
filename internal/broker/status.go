package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
)

// QueueStatus is a queue at one moment. Its maps must not be changed.
type QueueStatus struct {
	VHost      string `json:"vhost"`
	Name       string `json:"name"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Exclusive  bool   `json:"exclusive"` // it belongs to a connection
	Temporary  bool   `json:"temporary"`
	FromFile   bool   `json:"from_file"`
	Paused     bool   `json:"paused"`
	Selector   string `json:"selector,omitempty"`

	Arguments    map[string]string   `json:"arguments,omitempty"` // as its client declared them
	Settings     policy.Layer        `json:"settings,omitempty"`  // its own, from those, the file and administrators
	Declared     policy.Layer        `json:"-"`                   // of those, what the arguments mean
	Changed      policy.Layer        `json:"-"`                   // and what administrators have set
	Defaults     policy.Layer        `json:"defaults,omitempty"`
	Subscription *SubscriptionStatus `json:"subscription,omitempty"`
	queue.Stats

	queue *Queue
}

// SubscriptionStatus says what a subscription's queue takes. Its Name is empty unless it is durable or shared.
type SubscriptionStatus struct {
	ClientID string   `json:"client_id"`
	Name     string   `json:"name"`
	Topics   []string `json:"topics"`
	Selector string   `json:"selector,omitempty"`
	NoLocal  bool     `json:"no_local,omitempty"`
}

// Plain says whether an administrator could have made the queue or the subscription. The others are the broker's own,
// or a kind of subscription that only a client makes.
func (s *QueueStatus) Plain() bool {
	if sub := s.Subscription; sub != nil {
		return len(sub.Topics) == 1 && sub.ClientID != "" && s.Name == subscriptionQueue(sub.ClientID, sub.Name)
	}
	return !s.queue.hidden() && !isGenerated(s.Name)
}

// Oldest returns when the oldest ready message arrived, or the zero time. It may read from the store.
func (s *QueueStatus) Oldest() time.Time {
	if m := s.queue.Oldest(); m != nil {
		return timeOf(m.Arrived)
	}
	return time.Time{}
}

// HoldsDeadLetters says whether the oldest ready message is a dead letter, and not one that has come back to a queue
// in which it died. It may read from the store.
func (s *QueueStatus) HoldsDeadLetters() bool {
	if s.Ready == 0 {
		return false
	}
	m := s.queue.Oldest()
	if m == nil {
		return false
	}
	deaths := m.Extras().Deaths
	return len(deaths) > 0 && !slices.ContainsFunc(deaths, func(d message.Death) bool { return d.Queue == s.Name })
}

func timeOf(t message.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// InForce returns the settings that differ from the broker's defaults, each with where it comes from.
func (s *QueueStatus) InForce() []policy.Source {
	s.queue.vhost.mu.Lock()
	defer s.queue.vhost.unlock()
	q := s.queue
	sources := q.vhost.policiesFor(&q.def).Sources(q.destination(), s.Settings, s.Defaults)
	return slices.DeleteFunc(sources, func(source policy.Source) bool { // a default that the limit in force does not follow
		return source.Name == "overflow" && source.From == policy.FromDefaults && source.Value != string(q.Settings().Overflow)
	})
}

// status needs the virtual host's lock.
func (q *Queue) status() QueueStatus {
	def := &q.def
	s := QueueStatus{
		VHost: q.vhost.name, Name: q.name, Durable: def.Durable, AutoDelete: def.AutoDelete, Exclusive: q.owner != nil,
		Temporary: def.temporary, FromFile: def.FromFile, Paused: def.Paused, Selector: def.Selector,
		Arguments: def.Arguments, Settings: def.settings(), Declared: def.Declared, Changed: def.Changed,
		Defaults: def.Defaults, Stats: q.Stats(), queue: q,
	}
	if sub := def.Subscription; sub != nil {
		s.Subscription = &SubscriptionStatus{ClientID: sub.ClientID, Name: sub.Name, Selector: sub.Selector, NoLocal: sub.NoLocal}
		for _, t := range sub.Topics {
			s.Subscription.Topics = append(s.Subscription.Topics, t.Name)
		}
	}
	return s
}

// Queues returns all queues by name, with those of subscriptions and the one for scheduled topic messages.
func (a *Admin) Queues() []QueueStatus {
	v := a.vhost
	queues := slices.SortedFunc(v.allQueues(), func(a, b *Queue) int { return cmp.Compare(a.name, b.name) })
	list := make([]QueueStatus, 0, len(queues))
	for _, q := range queues {
		v.mu.Lock()
		list = append(list, q.status())
		v.unlock()
	}
	return list
}

// Queue returns a queue, whose counts include all that has been sent to it.
func (a *Admin) Queue(name string) (QueueStatus, error) {
	q, err := a.queue(name)
	if err != nil {
		return QueueStatus{}, err
	}
	err = a.vhost.broker.await(q.Arrivals())
	a.vhost.mu.Lock()
	defer a.vhost.unlock()
	return q.status(), err
}

// TopicStatus describes a topic that has been defined or used.
type TopicStatus struct {
	VHost     string       `json:"vhost"`
	Name      string       `json:"name"`
	Temporary bool         `json:"temporary"`
	Defined   bool         `json:"defined"` // it stays listed across a restart
	FromFile  bool         `json:"from_file"`
	Defaults  policy.Layer `json:"defaults,omitempty"`
	Queues    []string     `json:"queues"` // its subscriptions and consumer groups
}

// Topics returns the topics by name.
func (a *Admin) Topics() (list []TopicStatus) {
	v := a.vhost
	literal, wildcards := map[string][]string{}, map[*route.Pattern]string{}
	for _, b := range a.Bindings() {
		if b.Exchange != message.TopicExchange || b.Queue == "" {
			continue
		}
		if pattern := route.ParsePattern(b.Key, b.dialect); pattern.Literal() {
			literal[b.Key] = append(literal[b.Key], b.Queue)
		} else {
			wildcards[&pattern] = b.Queue
		}
	}
	for t := range v.allTopics() {
		name := t.destination.Name
		d, undefined := v.definedTopics.Get(name)
		queues := append([]string{}, literal[name]...)
		for pattern, queue := range wildcards {
			if pattern.Match(name) {
				queues = append(queues, queue)
			}
		}
		slices.Sort(queues)
		list = append(list, TopicStatus{
			VHost: v.name, Name: name, Temporary: t.destination.Temporary, Defined: undefined == nil, FromFile: d.FromFile,
			Defaults: d.Value.Defaults, Queues: slices.Compact(queues),
		})
	}
	slices.SortFunc(list, func(a, b TopicStatus) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// ExchangeStatus describes an exchange.
type ExchangeStatus struct {
	VHost string `json:"vhost"`
	define.Exchange
	BuiltIn  bool `json:"built_in"`
	FromFile bool `json:"from_file"`
}

// Exchanges returns the exchanges by name, without the nameless one that leads to each queue.
func (a *Admin) Exchanges() (list []ExchangeStatus) {
	for e := range a.vhost.allExchanges() {
		def := e.spec()
		_, builtIn := define.BuiltInExchanges[def.Name]
		list = append(list, ExchangeStatus{VHost: a.vhost.name, Exchange: def.Exchange, BuiltIn: builtIn, FromFile: def.FromFile})
	}
	slices.SortFunc(list, func(a, b ExchangeStatus) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// BindingStatus describes a binding.
type BindingStatus struct {
	define.Binding
	ID       string // empty if it is derived
	Derived  bool   // from a subscription or a virtual topic, with ActiveMQ's wildcards; it cannot be removed
	FromFile bool

	dialect route.Dialect
}

// Bindings returns the bindings, by exchange, target and key.
func (a *Admin) Bindings() (list []BindingStatus) {
	v := a.vhost
	v.mu.Lock()
	for _, b := range v.bindings {
		list = append(list, BindingStatus{ID: b.key, FromFile: b.def.FromFile, Binding: define.Binding{
			Exchange: b.def.Exchange, Queue: b.def.Queue, ToExchange: b.def.ToExchange, Key: b.Key,
			Headers: b.Headers.Fields, AnyHeader: b.Headers.Any, Selector: b.def.Selector,
		}})
	}
	for q := range v.allQueues() {
		for _, b := range q.derived {
			spec := define.Binding{Exchange: message.TopicExchange, Queue: q.name, Key: b.Key}
			if q.isSubscription() {
				spec.Selector = q.def.Subscription.Selector
			}
			list = append(list, BindingStatus{Binding: spec, Derived: true, dialect: b.Dialect})
		}
	}
	v.unlock()
	slices.SortFunc(list, func(a, b BindingStatus) int {
		return cmp.Or(cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.Queue, b.Queue),
			cmp.Compare(a.ToExchange, b.ToExchange), cmp.Compare(a.Key, b.Key), cmp.Compare(a.ID, b.ID))
	})
	return list
}
