package vhost

import (
	"errors"
	"fmt"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// Apply replaces the file's definitions, under the lock of the catalogs' book. If they are wrong nothing changes. What is
// no longer defined stays, with its messages, and becomes the clients' to change; only bindings and rules go.
func (r *Registry) Apply(d define.Definitions) error {
	plans, err := plan(d)
	if err != nil {
		return err
	}
	var fromFile []define.VHost
	for name := range plans {
		fromFile = append(fromFile, define.VHost{Name: name})
	}
	r.Ensure(define.DefaultVHost)
	for _, d := range r.defined.Values() {
		r.Ensure(d.Name)
	}
	for _, v := range r.All() {
		if plans[v.name] == nil {
			plans[v.name], _ = planVHost(v.name, &define.VHostDefinitions{}) // nothing can be wrong with nothing
		}
		if err := v.Edit(plans[v.name].check); err != nil {
			return err
		}
	}
	r.defined.SetFile(fromFile)
	var errs []error
	for name, p := range plans {
		errs = append(errs, r.Ensure(name).Edit(p.carryOut))
	}
	return errors.Join(errs...)
}

// check finds what the plan cannot take over.
func (p *vhostPlan) check(v Editor) error {
	for name := range p.queues {
		if q := v.Queue(name); q != nil && !q.Def().Durable {
			return fmt.Errorf("queue %q exists and is not durable: delete it before the file defines it", name)
		}
	}
	for name, def := range p.exchanges {
		if e := v.exchanges.get(name); e != nil && (e.spec().Kind != def.Kind || e.spec().Transient) {
			return fmt.Errorf("exchange %q exists with another type, or is not durable: "+
				"take it out of the file, delete it with a client, and then define it again", name)
		}
	}
	return p.checkAliases(v)
}

// carryOut is one edit, so that a sender finds either all of the old definitions or all of the new.
func (p *vhostPlan) carryOut(v Editor) error {
	errs := []error{v.setFileRules(p.VHostDefinitions)}
	for q := range v.Queues() {
		errs = append(errs, v.Redefine(q, asFileSays(*q.Def(), p.queues[q.name])))
	}
	for _, def := range p.queues {
		_, err := v.EnsureQueue(def)
		errs = append(errs, err)
	}
	for t := range v.Topics() {
		v.watchTopic(t)
	}
	v.redefineExchanges(p)
	for _, def := range p.bindings {
		errs = append(errs, v.Bind(def))
	}
	for key, b := range v.bindings {
		if _, kept := p.bindings[key]; b.def.FromFile && !kept {
			v.unbind(b)
		}
	}
	return errors.Join(errs...)
}

// asFileSays returns a queue's definition with what the file says of it, which is the zero value if it says nothing.
func asFileSays(def, file record.Queue) record.Queue {
	if file.FromFile || def.FromFile {
		def.FromFile, def.FileSettings, def.Selector, def.Changed = file.FromFile, file.FileSettings, file.Selector, nil
	}
	if file.Subscription != nil {
		def.Subscription = file.Subscription
	}
	return def
}

func (v Editor) redefineExchanges(p *vhostPlan) {
	for e := range v.exchanges.values() {
		if def := *e.spec(); def.FromFile && !p.hasExchange(def.Name) {
			def.FromFile = false
			v.SaveExchange(def)
		}
	}
	for name, def := range p.exchanges {
		def.VHost = v.name
		if e := v.exchanges.get(name); e == nil || *e.spec() != def {
			v.SaveExchange(def)
		}
	}
}
