package broker

import (
	"context"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// queue returns a queue by its name or an alias. A subscription's queue has a name too.
func (a *Admin) queue(name string) (*Queue, error) {
	if q := a.vhost.queue(a.vhost.queueName(name)); q != nil {
		return q, nil
	}
	return nil, a.vhost.errNoQueue(name)
}

// CreateQueue adds a durable queue, which adopts a client's first declare. It fails if the name is taken.
func (a *Admin) CreateQueue(d define.Queue, defaults policy.Layer) error {
	if err := d.Check(); err != nil {
		return err
	}
	return a.conn.change(func(v *vhost) error {
		if _, missing := a.queue(d.Name); missing == nil {
			return fault.New(fault.InUse, "queue '%s' exists already in vhost '%s'", d.Name, v.name)
		}
		_, err := v.createQueue(queueDef{
			Name: d.Name, Origin: implied, Durable: true, Selector: d.Selector, Changed: d.Settings, Defaults: defaults,
		}, nil)
		return err
	})
}

// QueueChange is what an administrator changes of a queue. What is nil stays as it is.
type QueueChange struct {
	Set      policy.Layer // these override what its client has declared
	Unset    []string     // the names of earlier overrides to take back
	Selector *string
	Paused   *bool // a paused queue takes messages and delivers none
}

// ChangeQueue changes a live queue. One of the file's can only be paused and resumed.
func (a *Admin) ChangeQueue(name string, change QueueChange) error {
	return a.conn.change(func(v *vhost) error {
		q, err := a.queue(name)
		switch {
		case err != nil:
			return err
		case q.def.FromFile && (len(change.Set)+len(change.Unset) > 0 || change.Selector != nil):
			return v.broker.errFromFile("queue", name)
		case q.internal() && (len(change.Set) > 0 || change.Selector != nil):
			return fault.New(fault.Refused, "queue '%s' is the broker's own, and takes no settings or selector: it can only be paused", name)
		case change.Selector != nil:
			if _, err := define.CompileSelector(*change.Selector); err != nil {
				return err
			}
			q.def.Selector = *change.Selector
		}
		q.def.Changed = q.def.Changed.With(change.Set)
		for _, setting := range change.Unset {
			delete(q.def.Changed, setting)
		}
		if change.Paused != nil {
			q.def.Paused = *change.Paused
		}
		q.save()
		return q.refresh()
	})
}

// CreateSubscription adds a durable subscription, which collects messages before its client first connects.
func (a *Admin) CreateSubscription(s define.Subscription) error {
	s.Topic = a.vhost.canonical(message.Destination{Name: s.Topic, Topic: true}).Name
	if err := s.Check(); err != nil {
		return err
	}
	def := subscriptionQueueDef(s)
	return a.conn.change(func(v *vhost) error {
		if v.queue(def.Name) != nil {
			return fault.New(fault.InUse, "client '%s' has a subscription '%s' already", s.ClientID, s.Name)
		}
		if err := v.openTopic(message.Destination{Name: s.Topic, Topic: true}, nil); err != nil {
			return err
		}
		def.Defaults = v.subscriptionDefaults(s.Topic, nil)
		_, err := v.createQueue(def, nil)
		return err
	})
}

// subscriptionDefaults returns the creation defaults of a durable subscription whose client has some of its own.
func (v *vhost) subscriptionDefaults(topic string, client policy.Layer) policy.Layer {
	if d, _ := v.definedTopics.Get(topic); d.Value.Defaults != nil {
		return d.Value.Defaults
	}
	return client
}

// TopicName returns the name of the topic that a name or an alias stands for.
func (a *Admin) TopicName(name string) string {
	return a.vhost.canonical(message.Destination{Name: name, Topic: true}).Name
}

// DeleteTopic takes a topic off the list, and deletes its durable subscriptions, each as DeleteQueue does. It fails
// while the topic has subscribers.
func (a *Admin) DeleteTopic(ctx context.Context, name string, how Discard) error {
	v, topic := a.vhost, message.Destination{Name: name, Topic: true}
	d, undefined := v.definedTopics.Get(name)
	switch {
	case d.FromFile:
		return v.broker.errFromFile(kindTopic, name)
	case v.topic(name) == nil:
		return fault.New(fault.NotFound, "no topic '%s' in vhost '%s'", name, v.name)
	}
	var subscriptions []*Queue
	err := a.conn.change(func(v *vhost) error {
		subscriptions = v.subscriptionsTo(topic)
		return v.checkUnsubscribed(topic)
	})
	for _, q := range subscriptions {
		if err == nil {
			_, _, err = a.DeleteQueue(ctx, q.name, Conditions{Unused: true}, how)
		}
	}
	if err == nil {
		err = a.conn.Destroy(topic)
	}
	if err != nil || undefined != nil {
		return err
	}
	return v.definedTopics.Delete(name)
}
