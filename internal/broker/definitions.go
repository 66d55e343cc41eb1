package broker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

// Definitions is what the configuration file defines, by virtual host. Everything in it is durable.
type Definitions map[string]*VHostDefinitions

// VHostDefinitions is what the file defines in one virtual host.
type VHostDefinitions struct {
	Policies      []policy.Policy
	Queues        []QueueDefinition
	Topics        []TopicDefinition
	Aliases       []Alias
	Exchanges     []ExchangeSpec
	Bindings      []BindingSpec // between the file's own queues and exchanges, and the built-in ones
	Subscriptions []SubscriptionDefinition
	VirtualTopics []VirtualTopic // if there are none, ActiveMQ's rule and Amazon MQ's apply
	Composites    []Composite
	Factories     []ConnectionFactory // only in the default virtual host: JMS clients know no other
}

// QueueDefinition is a queue that takes the messages which its selector matches.
type QueueDefinition struct {
	Name     string
	Selector string
	Settings policy.Layer
}

// SubscriptionDefinition is a durable subscription that collects messages before its client first connects.
type SubscriptionDefinition struct {
	ClientID, Name string
	Topic          string
	Selector       string
	NoLocal        bool
}

// Composite forwards what is sent to a destination.
type Composite struct {
	Destination message.Destination
	To          []Forward
	ForwardOnly bool // the destination itself does not get it
}

// Forward is one target of a composite, for the messages that its selector matches.
type Forward struct {
	Destination message.Destination
	Selector    string
	Exclusive   bool // what it matches goes to exclusive targets only, and not to the destination itself
}

type composite struct {
	Composite
	exclusive, others []forward
}

type forward struct {
	destination message.Destination
	selector    *selector.Selector
}

// vhostPlan is a virtual host's definitions, checked.
type vhostPlan struct {
	*VHostDefinitions
	rules     rules
	queues    map[string]queueDef
	exchanges map[string]exchangeDef
	bindings  map[string]bindingDef
}

// Check says whether definitions are right in themselves.
func (d Definitions) Check() error {
	_, err := plan(d)
	return err
}

func plan(d Definitions) (map[string]*vhostPlan, error) {
	plans := map[string]*vhostPlan{}
	for name, definitions := range d {
		p, err := planVHost(name, cmp.Or(definitions, &VHostDefinitions{}))
		if err != nil && name != DefaultVHost {
			err = fmt.Errorf("virtual host %q: %w", name, err)
		}
		if err != nil {
			return nil, err
		}
		plans[name] = p
	}
	return plans, nil
}

func planVHost(name string, d *VHostDefinitions) (p *vhostPlan, err error) {
	p = &vhostPlan{
		VHostDefinitions: d, rules: rules{composites: map[message.Destination]*composite{}, aliases: map[string]Alias{}},
		queues: map[string]queueDef{}, exchanges: map[string]exchangeDef{}, bindings: map[string]bindingDef{},
	}
	if _, err = policy.Compile(d.Policies); err != nil {
		return nil, err
	}
	virtualTopics := d.VirtualTopics
	if len(virtualTopics) == 0 {
		virtualTopics = defaultVirtualTopics
	}
	return p, cmp.Or(
		checkName("virtual host", name),
		planEach(d.Queues, p.addQueue),
		planEach(d.Topics, func(t TopicDefinition) (string, error) { return "topic", checkName("topic", t.Name) }),
		planEach(d.Aliases, p.addAlias),
		planEach(d.Subscriptions, p.addSubscription),
		planEach(d.Exchanges, p.addExchange),
		planEach(d.Bindings, func(spec BindingSpec) (string, error) { return p.addBinding(name, spec) }),
		planEach(virtualTopics, p.addVirtualTopic),
		planEach(d.Composites, p.addComposite),
		planFactories(d.Factories),
	)
}

// planEach adds definitions with a function that also describes each, for an error.
func planEach[T any](list []T, add func(T) (string, error)) error {
	for _, definition := range list {
		if what, err := add(definition); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	return nil
}

var errTwice = errors.New("it is defined twice: keep one")

func (p *vhostPlan) addQueue(q QueueDefinition) (what string, err error) {
	_, twice := p.queues[q.Name]
	switch {
	case twice:
		err = errTwice
	case q.Settings["remove_unused_after"] != "" || q.Settings["remove_idle_after"] != "":
		err = errors.New("a queue of the file is never removed: take out remove_unused_after and remove_idle_after")
	default:
		_, err = compileSelector(q.Selector)
	}
	p.queues[q.Name] = queueDef{
		Name: q.Name, Origin: implied, Durable: true, FromFile: true, FileSettings: q.Settings, Selector: q.Selector,
	}
	return fmt.Sprintf("queue %q", q.Name), cmp.Or(CheckQueueName(q.Name), err)
}

func (p *vhostPlan) addSubscription(s SubscriptionDefinition) (what string, err error) {
	name := subscriptionQueue(s.ClientID, s.Name)
	if _, twice := p.queues[name]; twice {
		err = errTwice
	} else {
		_, err = compileSelector(s.Selector)
	}
	p.queues[name] = queueDef{Name: name, Kind: subscriptionKind, Durable: true, FromFile: true, Subscription: &subscriptionDef{
		ClientID: s.ClientID, Name: s.Name, Topics: []subscribedTopic{{Name: s.Topic}},
		Selector: strings.TrimSpace(s.Selector), NoLocal: s.NoLocal,
	}}
	return fmt.Sprintf("subscription %q", s.Name),
		cmp.Or(checkName("client", s.ClientID), checkName("subscription", s.Name), checkName("topic", s.Topic), err)
}

func (p *vhostPlan) addAlias(a Alias) (what string, err error) {
	_, hides := p.queues[a.Name]
	err = p.rules.checkAlias(a, hides)
	p.rules.aliases[AliasKey(a.Name)] = a
	return fmt.Sprintf("alias %q", a.Name), cmp.Or(checkName("alias", a.Name), err)
}

func (p *vhostPlan) hasExchange(name string) bool {
	_, defined := p.exchanges[name]
	_, builtIn := builtInExchanges[name]
	return defined || builtIn
}

func (p *vhostPlan) addExchange(spec ExchangeSpec) (what string, err error) {
	if p.hasExchange(spec.Name) {
		err = errors.New("it is built in, or defined twice")
	}
	spec.Durable, spec.AutoDelete = true, false
	p.exchanges[spec.Name] = exchangeDef{ExchangeSpec: spec, FromFile: true}
	return fmt.Sprintf("exchange %q", spec.Name), cmp.Or(checkName("exchange", spec.Name), err)
}

func (p *vhostPlan) addBinding(vhost string, spec BindingSpec) (what string, err error) {
	def, err := newBindingDef(vhost, spec)
	_, hasQueue := p.queues[spec.Queue]
	switch {
	case (spec.Queue == "") == (spec.ToExchange == ""):
		err = errors.New("give it either a queue or an exchange to lead to")
	case !p.hasExchange(spec.Exchange):
		err = fmt.Errorf("define the exchange %q too", spec.Exchange)
	case spec.ToExchange != "" && !p.hasExchange(spec.ToExchange):
		err = fmt.Errorf("define the exchange %q too", spec.ToExchange)
	case spec.Queue != "" && !hasQueue:
		err = fmt.Errorf("define the queue %q too", spec.Queue)
	}
	def.FromFile = true
	p.bindings[def.key()] = def
	return fmt.Sprintf("binding of %q to %q", spec.Exchange, spec.Queue+spec.ToExchange), err
}

func (p *vhostPlan) addVirtualTopic(t VirtualTopic) (what string, err error) {
	t.Topics, t.Prefix = cmp.Or(t.Topics, ">"), cmp.Or(t.Prefix, "Consumer.*.")
	words, whole := strings.CutSuffix(t.Prefix, ".")
	if !whole {
		err = fmt.Errorf("its prefix must end with a dot, as in %q", t.Prefix+".")
	}
	p.rules.virtualTopics = append(p.rules.virtualTopics, virtualRule{
		VirtualTopic: t, topics: route.ParsePattern(t.Topics, route.Either), prefix: strings.Split(words, "."),
	})
	return fmt.Sprintf("virtual topic %q", t.Topics), err
}

func (p *vhostPlan) addComposite(c Composite) (what string, err error) {
	what = "composite " + c.Destination.String()
	if p.rules.composites[c.Destination] != nil {
		return what, errTwice
	}
	if len(c.To) == 0 {
		return what, errors.New("give it a destination to forward to")
	}
	compiled := &composite{Composite: c}
	for _, to := range c.To {
		filter, err := compileSelector(to.Selector)
		if err = cmp.Or(err, checkName("destination", to.Destination.Name)); err != nil {
			return what, err
		}
		list := &compiled.others
		if to.Exclusive {
			list = &compiled.exclusive
		}
		*list = append(*list, forward{destination: to.Destination, selector: filter})
	}
	p.rules.composites[c.Destination] = compiled
	return what, checkName("destination", c.Destination.Name)
}
