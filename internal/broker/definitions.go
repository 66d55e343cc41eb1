package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pabal-mq/pabal/internal/define"
)

// vhostPlan is the file's definitions of a virtual host, with the topology among them as the broker keeps it.
type vhostPlan struct {
	*define.VHostDefinitions
	queues    map[string]queueDef
	exchanges map[string]exchangeDef
	bindings  map[string]bindingDef
}

// plan checks definitions, and returns them by virtual host.
func plan(d define.Definitions) (map[string]*vhostPlan, error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	plans := map[string]*vhostPlan{}
	for name, definitions := range d {
		p, err := planVHost(name, cmp.Or(definitions, &define.VHostDefinitions{}))
		if err != nil {
			return nil, err
		}
		plans[name] = p
	}
	return plans, nil
}

func planVHost(name string, d *define.VHostDefinitions) (*vhostPlan, error) {
	p := &vhostPlan{
		VHostDefinitions: d,
		queues:           map[string]queueDef{}, exchanges: map[string]exchangeDef{}, bindings: map[string]bindingDef{},
	}
	for _, q := range d.Queues {
		p.queues[q.Name] = queueDef{
			Name: q.Name, Origin: implied, Durable: true, FromFile: true, FileSettings: q.Settings, Selector: q.Selector,
		}
	}
	for _, s := range d.Subscriptions {
		def := subscriptionQueueDef(s)
		def.FromFile = true
		p.queues[def.Name] = def
	}
	for _, e := range d.Exchanges {
		e.Transient, e.AutoDelete = false, false
		p.exchanges[e.Name] = exchangeDef{Exchange: e, FromFile: true}
	}
	for _, b := range d.Bindings {
		def, err := newBindingDef(name, b)
		if err != nil {
			return nil, fmt.Errorf("binding of %q to %q: %w", b.Exchange, b.Queue+b.ToExchange, err)
		}
		def.FromFile = true
		p.bindings[def.key()] = def
	}
	return p, nil
}

func subscriptionQueueDef(s define.Subscription) queueDef {
	return queueDef{
		Name: subscriptionQueue(s.ClientID, s.Name), Kind: subscriptionKind, Durable: true,
		Subscription: &subscriptionDef{
			ClientID: s.ClientID, Name: s.Name, Topics: []subscribedTopic{{Name: s.Topic}},
			Selector: strings.TrimSpace(s.Selector), NoLocal: s.NoLocal,
		},
	}
}

func (p *vhostPlan) hasExchange(name string) bool {
	_, defined := p.exchanges[name]
	_, builtIn := define.BuiltInExchanges[name]
	return defined || builtIn
}
