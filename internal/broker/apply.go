package broker

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/pabal-mq/pabal/internal/define"
)

// Apply replaces the file's definitions in the running broker. If they are wrong nothing changes. What is no longer
// defined stays, with its messages, and becomes the clients' to change; only bindings and rules go.
func (b *Broker) Apply(d define.Definitions) error {
	plans, err := plan(d)
	if err != nil {
		return err
	}
	b.defining.Lock()
	defer b.defining.Unlock()
	if err := b.apply(plans); err != nil {
		return err
	}
	return b.sync()
}

func (b *Broker) apply(plans map[string]*vhostPlan) error {
	var fromFile []define.VHost
	for name := range plans {
		fromFile = append(fromFile, define.VHost{Name: name})
	}
	b.vhost(define.DefaultVHost)
	for _, d := range b.definedVHosts.values() {
		b.vhost(d.Name)
	}
	for _, v := range b.allVHosts() {
		if plans[v.name] == nil {
			plans[v.name], _ = planVHost(v.name, &define.VHostDefinitions{}) // nothing can be wrong with nothing
		}
		if err := v.checkPlan(plans[v.name]); err != nil {
			return err
		}
	}
	b.definedVHosts.setFile(fromFile)
	b.Factories.setFile(plans[define.DefaultVHost].Factories)
	var errs []error
	for name, p := range plans {
		errs = append(errs, b.vhost(name).carryOut(p))
	}
	return errors.Join(errs...)
}

// checkPlan finds what a plan cannot take over. It takes the lock.
func (v *vhost) checkPlan(p *vhostPlan) error {
	v.mu.Lock()
	defer v.unlock()
	for name := range p.queues {
		if q := v.queue(name); q != nil && !q.def.Durable {
			return fmt.Errorf("queue %q exists and is not durable: delete it before the file defines it", name)
		}
	}
	for name, def := range p.exchanges {
		if e := v.exchange(name); e != nil && (e.spec().Kind != def.Kind || e.spec().Transient) {
			return fmt.Errorf("exchange %q exists with another type, or is not durable: "+
				"take it out of the file, delete it with a client, and then define it again", name)
		}
	}
	return nil
}

// carryOut takes the lock, so that a sender finds either all of the old definitions or all of the new.
func (v *vhost) carryOut(p *vhostPlan) error {
	v.mu.Lock()
	defer v.unlock()
	errs := []error{v.setFileRules(p.VHostDefinitions)}
	for q := range v.allQueues() {
		errs = append(errs, q.redefine(p.queues[q.name]))
	}
	for _, def := range p.queues {
		_, err := v.ensureQueue(def)
		errs = append(errs, err)
	}
	for t := range v.allTopics() {
		v.watchTopic(t)
	}
	v.redefineExchanges(p)
	for _, def := range p.bindings {
		errs = append(errs, v.bind(def))
	}
	for key, b := range v.bindings {
		if _, kept := p.bindings[key]; b.def.FromFile && !kept {
			v.unbind(b)
		}
	}
	return errors.Join(errs...)
}

// redefine gives a queue what the file says of it, which is the zero value if it says nothing.
func (q *Queue) redefine(file queueDef) error {
	def := q.def
	if file.FromFile || def.FromFile {
		def.FromFile, def.FileSettings, def.Selector, def.Changed = file.FromFile, file.FileSettings, file.Selector, nil
	}
	if file.Subscription != nil {
		def.Subscription = file.Subscription
	}
	if !reflect.DeepEqual(def, q.def) {
		q.def = def
		q.save()
	}
	return q.refresh()
}

func (v *vhost) redefineExchanges(p *vhostPlan) {
	for e := range v.allExchanges() {
		if def := *e.spec(); def.FromFile && !p.hasExchange(def.Name) {
			def.FromFile = false
			v.saveExchange(def)
		}
	}
	for name, def := range p.exchanges {
		def.VHost = v.name
		if e := v.exchange(name); e == nil || *e.spec() != def {
			v.saveExchange(def)
		}
	}
}
