package broker

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// rules is what a send or a consumer has to know of a virtual host's definitions, compiled. It is replaced as a
// whole.
type rules struct {
	policies      policy.Set
	aliases       map[string]Alias // by AliasKey
	virtualTopics []virtualRule
	composites    map[message.Destination]*composite
}

// Alias is another name for a queue or a topic, such as its JNDI name.
type Alias struct {
	Name     string `json:"name"`
	Target   string `json:"target"`
	Topic    bool   `json:"topic,omitempty"`
	Position int    `json:"position,omitempty"` // orders the aliases of one destination
}

// TopicDefinition is a topic that is listed before anyone uses it.
type TopicDefinition struct {
	Name     string       `json:"name"`
	Defaults policy.Layer `json:"defaults,omitempty"` // for its durable subscriptions, in place of their client's
}

func (v *vhost) makeCatalogs() {
	v.catalogs = map[string]catalog{}
	recompile := func(string) error {
		v.mu.Lock()
		defer v.unlock()
		return errors.Join(v.compileRules(*v.rules.Load()), v.refreshAll())
	}
	v.policies = register(v.catalogs, v.broker, v.name, &Catalog[policy.Policy]{
		kind: kindPolicy, name: func(p policy.Policy) string { return p.Name }, changed: recompile,
		check: func(p policy.Policy) error {
			_, err := policy.Compile([]policy.Policy{p})
			return err
		},
	})
	v.aliases = register(v.catalogs, v.broker, v.name, &Catalog[Alias]{
		kind: kindAlias, name: func(a Alias) string { return a.Name }, changed: recompile,
		check: func(a Alias) error { return v.rules.Load().checkAlias(a, v.queue(a.Name) != nil) },
	})
	v.definedTopics = register(v.catalogs, v.broker, v.name, &Catalog[TopicDefinition]{
		kind: kindTopic, name: func(t TopicDefinition) string { return t.Name }, changed: recompile,
	})
}

// compileRules completes rules with what the catalogs hold, and puts them in force.
func (v *vhost) compileRules(r rules) (err error) {
	r.aliases = map[string]Alias{}
	for _, a := range v.aliases.values() {
		r.aliases[AliasKey(a.Name)] = a
	}
	if r.policies, err = policy.Compile(v.policies.values()); err != nil {
		return err
	}
	if !r.routesLike(v.rules.Load()) {
		v.reroute()
	}
	v.rules.Store(&r)
	for _, t := range v.definedTopics.values() {
		err = errors.Join(err, v.openTopic(message.Destination{Name: t.Name, Topic: true}, nil))
	}
	return err
}

// routesLike says whether two sets of rules have the same aliases and composites. Virtual topics act through bindings.
func (r *rules) routesLike(other *rules) bool {
	return maps.Equal(r.aliases, other.aliases) && maps.EqualFunc(r.composites, other.composites, func(a, b *composite) bool {
		return a.ForwardOnly == b.ForwardOnly && slices.Equal(a.To, b.To)
	})
}

// refreshAll brings every destination into line with the rules.
func (v *vhost) refreshAll() (err error) {
	for q := range v.allQueues() {
		err = errors.Join(err, q.refresh())
	}
	for t := range v.allTopics() {
		v.watchTopic(t)
	}
	return err
}

// AliasKey drops the prefixes under which application servers bind one name.
func AliasKey(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "java:"), "/")
	return strings.TrimPrefix(name, "jboss/exported/")
}

// canonical returns the destination that a client means. It needs no lock.
func (v *vhost) canonical(d message.Destination) message.Destination {
	if aliases := v.rules.Load().aliases; len(aliases) > 0 && !d.Temporary {
		if a, ok := aliases[AliasKey(d.Name)]; ok && a.Topic == d.Topic {
			d.Name = a.Target
		}
	}
	return d
}

// rename gives a message that was sent to an alias the name of its destination.
func (v *vhost) rename(m *message.Message, temporary bool) {
	if topic := m.Exchange == message.TopicExchange; topic || m.Exchange == "" {
		m.RoutingKey = v.canonical(message.Destination{Name: m.RoutingKey, Topic: topic, Temporary: temporary}).Name
	}
}

func (v *vhost) queueName(name string) string {
	return v.canonical(message.Destination{Name: name}).Name
}

// checkAlias is told whether there is a queue with the alias's name.
func (r *rules) checkAlias(a Alias, hides bool) error {
	switch other, taken := r.aliases[AliasKey(a.Name)]; {
	case taken && other.Name != a.Name && (other.Target != a.Target || other.Topic != a.Topic):
		return failf(Mismatch, "the alias '%s' is the same name as '%s', which stands for '%s'", a.Name, other.Name, other.Target)
	case hides && !a.Topic && a.Name != a.Target:
		return failf(Mismatch, "the alias '%s' would hide the queue of that name: choose another, or delete the queue", a.Name)
	}
	return checkName("destination", a.Target)
}
