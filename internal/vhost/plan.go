package vhost

import (
	"cmp"
	"fmt"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// vhostPlan is the file's definitions of a virtual host, with the topology among them as the broker keeps it.
type vhostPlan struct {
	*define.VHostDefinitions
	queues    map[string]record.Queue
	exchanges map[string]record.Exchange
	bindings  map[string]record.Binding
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
		queues:           map[string]record.Queue{}, exchanges: map[string]record.Exchange{}, bindings: map[string]record.Binding{},
	}
	for _, q := range d.Queues {
		p.queues[q.Name] = record.Queue{
			Name: q.Name, Origin: record.Implied, Durable: true, FromFile: true, FileSettings: q.Settings, Selector: q.Selector,
		}
	}
	for _, s := range d.Subscriptions {
		def := record.SubscriptionQueue(s)
		def.FromFile = true
		p.queues[def.Name] = def
	}
	for _, e := range d.Exchanges {
		e.Transient, e.AutoDelete = false, false
		p.exchanges[e.Name] = record.Exchange{Exchange: e, FromFile: true}
	}
	for _, b := range d.Bindings {
		def, err := record.NewBinding(name, b)
		if err != nil {
			return nil, fmt.Errorf("binding of %q to %q: %w", b.Exchange, b.Queue+b.ToExchange, err)
		}
		def.FromFile = true
		p.bindings[def.ID()] = def
	}
	return p, nil
}

func (p *vhostPlan) hasExchange(name string) bool {
	_, defined := p.exchanges[name]
	_, builtIn := define.BuiltInExchanges[name]
	return defined || builtIn
}
