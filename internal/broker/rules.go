package broker

import (
	"cmp"
	"errors"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// rules is a virtual host's policies and virtual topics, compiled. It is replaced as a whole.
type rules struct {
	policies      policy.Set
	virtualTopics []virtualRule
}

func (v *vhost) makeCatalogs() {
	v.catalogs = map[string]catalog{}
	v.policies = vhostCatalog(v, &Catalog[policy.Policy]{
		kind: kindPolicy, name: func(p policy.Policy) string { return p.Name }, changed: v.policyChanged,
		check: func(p policy.Policy) error {
			return cmp.Or(define.CheckName(kindPolicy, p.Name), define.CheckPolicy(p))
		},
	})
	v.aliases = vhostCatalog(v, &Catalog[define.Alias]{
		kind: kindAlias, name: func(a define.Alias) string { return a.Name }, changed: v.aliasChanged,
		check: func(a define.Alias) error {
			return a.CheckAmong(v.aliasTable.get(define.AliasKey(a.Name)), v.queue(a.Name) != nil)
		},
	})
	v.definedTopics = vhostCatalog(v, &Catalog[define.Topic]{
		kind: kindTopic, name: func(t define.Topic) string { return t.Name }, changed: v.topicChanged,
		check: define.Topic.Check,
	})
	v.virtualTopics = vhostCatalog(v, &Catalog[define.VirtualTopic]{
		kind: kindVirtualTopic, name: define.VirtualTopic.Key, changed: v.virtualTopicChanged,
		check: define.VirtualTopic.Check,
	})
	v.composites = vhostCatalog(v, &Catalog[define.Composite]{
		kind: kindComposite, name: define.Composite.Key, changed: v.compositeChanged, check: define.Composite.Check,
	})
	v.virtualTopics.setFile(new(define.VHostDefinitions).VirtualTopicsOrDefault())
	v.rules.Store(&rules{virtualTopics: compileVirtualTopics(v.virtualTopics.values())})
}

// vhostCatalog registers a catalog whose changes are put in force under the virtual host's lock.
func vhostCatalog[T any](v *vhost, c *Catalog[T]) *Catalog[T] {
	changed := c.changed
	c.changed = func(ch change[T]) error {
		v.mu.Lock()
		defer v.unlock()
		return changed(ch)
	}
	return register(v.catalogs, v.broker, v.name, c)
}

// setFileRules replaces the file's part of the catalogs, and puts all that they hold in force. The caller then
// refreshes the queues and topics.
func (v *vhost) setFileRules(d *define.VHostDefinitions) error {
	v.policies.setFile(d.Policies)
	v.aliases.setFile(d.Aliases)
	v.definedTopics.setFile(d.Topics)
	v.virtualTopics.setFile(d.VirtualTopicsOrDefault())
	v.composites.setFile(d.Composites)

	policies, err := policy.Compile(d.Policies)
	if err != nil {
		return err
	}
	policies, err = policies.With(v.policies.values()[len(d.Policies):]...)
	if err != nil {
		return err
	}
	v.rules.Store(&rules{policies: policies, virtualTopics: compileVirtualTopics(v.virtualTopics.values())})
	v.loadAliases()
	err = v.loadComposites()
	for _, t := range v.definedTopics.values() {
		err = errors.Join(err, v.openTopic(message.Destination{Name: t.Name, Topic: true}, nil))
	}
	return err
}

// policyChanged refreshes the destinations that the old or the new policy matches.
func (v *vhost) policyChanged(ch change[policy.Policy]) error {
	touched, err := policy.Compile(ch.both())
	if err != nil {
		return err
	}
	r := *v.rules.Load()
	r.policies = r.policies.Without(ch.name)
	if ch.after != nil {
		r.policies, err = r.policies.With(*ch.after)
		if err != nil {
			return err
		}
	}
	v.rules.Store(&r)
	for t := range v.allTopics() {
		if touched.MayApply(t.destination) {
			v.watchTopic(t)
		}
	}
	return v.refreshQueues(func(q *Queue) bool { return touched.MayApply(q.destination()) })
}

// virtualTopicChanged refreshes the queues that are consumer groups under the old or the new rule.
func (v *vhost) virtualTopicChanged(ch change[define.VirtualTopic]) error {
	r := *v.rules.Load()
	r.virtualTopics = compileVirtualTopics(v.virtualTopics.values())
	v.rules.Store(&r)
	touched := compileVirtualTopics(ch.both())
	return v.refreshQueues(func(q *Queue) bool { return isConsumerGroup(touched, q.name) })
}

func (v *vhost) topicChanged(ch change[define.Topic]) error {
	if t := v.topic(ch.name); t != nil {
		v.watchTopic(t)
		return nil
	}
	if ch.after == nil {
		return nil
	}
	return v.openTopic(message.Destination{Name: ch.name, Topic: true}, nil)
}

func (v *vhost) refreshQueues(touched func(*Queue) bool) (err error) {
	for q := range v.allQueues() {
		if touched(q) {
			err = errors.Join(err, q.refresh())
		}
	}
	return err
}
