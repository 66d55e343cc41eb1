package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// derivation describes a binding to topics that follows from a subscription, or from a queue's name by a virtual topic.
type derivation struct {
	key     string
	dialect route.Dialect

	// Of a subscription.
	selector string
	noLocal  bool
	clientID string

	// Of a virtual topic.
	within        string // the rule's topics, if the key is a wildcard that may match others too
	selectorAware bool
}

// deriveBindings binds a queue to the topics that its subscription or its name asks for. It leaves the bindings be if
// that has not changed.
func (q *Queue) deriveBindings() error {
	derivations := q.derivations()
	if slices.Equal(derivations, q.derivedFrom) {
		return nil
	}
	var bindings []*tableBinding
	for _, d := range derivations {
		filter, err := d.filter(q)
		if err != nil {
			return err
		}
		bindings = append(bindings, &tableBinding{Key: d.key, Dialect: d.dialect, Filter: filter, Queue: q})
	}
	q.setDerived(bindings)
	q.derivedFrom = derivations
	return nil
}

func (q *Queue) derivations() (list []derivation) {
	switch q.kind {
	case subscriptionKind:
		return q.def.Subscription.derivations()
	case ordinaryKind:
		for _, r := range q.vhost.rules.Load().virtualTopics {
			if topic, ok := r.topicOf(q.name); ok {
				d := derivation{key: topic, dialect: route.ActiveMQ, selectorAware: r.SelectorAware}
				if !route.ParsePattern(topic, route.ActiveMQ).Literal() {
					d.within = r.Topics
				}
				list = append(list, d)
			}
		}
	}
	return list
}

// filter returns what the binding asks of a message besides its topic, or nil.
func (d derivation) filter(q *Queue) (func(*message.Message) bool, error) {
	selector, err := define.CompileSelector(d.selector)
	if err != nil || selector == nil && !d.noLocal && d.within == "" && !d.selectorAware {
		return nil, err
	}
	codecs, within := q.vhost.broker.shared.Codecs, route.ParsePattern(d.within, route.Either)
	return func(m *message.Message) bool {
		return (!d.noLocal || m.Extra == nil || m.Extra.Sender != d.clientID) && selector.Matches(m, codecs) &&
			(d.within == "" || within.Match(m.RoutingKey)) && (!d.selectorAware || q.Wanted(m))
	}, nil
}

// setDerived replaces the queue's derived bindings.
func (q *Queue) setDerived(bindings []*tableBinding) {
	q.vhost.reroute()
	table := q.vhost.topicExchange.table
	for _, b := range q.derived {
		table.Unbind(b)
	}
	for _, b := range bindings {
		table.Bind(b)
	}
	q.derived = bindings
}
