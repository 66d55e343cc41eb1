package broker

import (
	"slices"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxTopics bounds the topics that a virtual host lists. Further ones work, but are not announced.
const maxTopics = 100_000

// topic is a name that has been used as a topic. It holds nothing: it exists to be listed and, if temporary, owned.
type topic struct {
	destination message.Destination
	owner       *Conn
	usedAt      atomic.Int64 // a message.Time
	reaper      reaper
}

func (t *topic) event(removed bool) Event { return destinationEvent(t.destination, t.owner, removed) }

func errNoTemporaryTopic(name string) error {
	return fault.New(fault.NotFound, "temporary topic '%s' does not exist: its connection has closed or deleted it", name)
}

// openTopic lists a topic, unless it is listed already or is a wildcard.
func (v *vhost) openTopic(d message.Destination, owner *Conn) error {
	if err := define.CheckName("topic", d.Name); err != nil {
		return err
	}
	if v.topic(d.Name) != nil || owner == nil && !v.wouldList(d.Name) {
		return nil
	}
	t := &topic{destination: d, owner: owner}
	t.usedAt.Store(int64(message.Now()))
	v.topics.Store(d.Name, t)
	v.topicCount.Add(1)
	if owner != nil {
		v.temporaryTopics[owner] = append(v.temporaryTopics[owner], t)
	}
	v.watchTopic(t)
	v.touch(d)
	v.announce(t.event(false))
	return nil
}

// wouldList says whether a topic that nobody owns would be listed. It needs no lock.
func (v *vhost) wouldList(name string) bool {
	return v.topicCount.Load() < maxTopics && route.ParsePattern(name, route.ActiveMQ).Literal()
}

func (v *vhost) removeTopic(t *topic) {
	v.topics.Delete(t.destination.Name)
	v.topicCount.Add(-1)
	t.reaper.stop()
	if owned := v.temporaryTopics[t.owner]; owned != nil {
		v.temporaryTopics[t.owner] = slices.DeleteFunc(owned, func(other *topic) bool { return other == t })
	}
	v.touch(t.destination)
	v.announce(t.event(true))
}

func (v *vhost) removeTopicsOf(c *Conn) {
	owned := v.temporaryTopics[c]
	delete(v.temporaryTopics, c)
	for _, t := range owned {
		v.removeTopic(t)
	}
}

// Exists says whether there is a queue with a destination's name, or a topic that has been used. It does not wait.
// For a user without any permission on it there is none.
func (c *Conn) Exists(d message.Destination) bool {
	d = c.vhost.canonical(d)
	if c.may(auth.Any, d) != nil {
		return false
	}
	if d.Topic {
		return c.vhost.topic(d.Name) != nil
	}
	return c.vhost.queue(d.Name) != nil || len(c.vhost.standInsOf(d.Name)) > 0
}

// Open creates a queue or a topic, as its first use would. A temporary one then belongs to the connection.
func (c *Conn) Open(d message.Destination) error {
	d = c.vhost.canonical(d)
	return c.change(func(v *vhost) (err error) {
		if err := c.mayOpen(d); err != nil {
			return err
		}
		switch q, t := v.queue(d.Name), v.topic(d.Name); {
		case d.Topic && d.Temporary && t != nil && t.owner != c:
			err = fault.New(fault.Locked, "temporary topic '%s' belongs to another connection", d.Name)
		case d.Topic && d.Temporary:
			err = v.openTopic(d, c)
		case d.Topic:
			err = v.openTopic(d, nil)
		case !d.Temporary:
			_, err = c.openQueue(d, auth.Any)
		case q != nil:
			err = v.checkAccess(d.Name, q, c, auth.Any)
		default:
			_, err = v.createQueue(queueDef{Name: d.Name, Defaults: c.options.Defaults, temporary: true}, c)
		}
		return err
	})
}

func (c *Conn) mayOpen(d message.Destination) error {
	switch {
	case !d.Temporary:
		return c.may(auth.Any, d)
	case kindNamed(d.Name) != ordinaryKind:
		return define.CheckQueueName(d.Name)
	case d.Topic:
		return c.may(auth.Create, d)
	}
	return c.mayCreate(d.Name, c)
}

// openQueue is the virtual host's, for a user who is about to do something with the queue.
func (c *Conn) openQueue(d message.Destination, a auth.Action) (*Queue, error) {
	q := c.vhost.queue(d.Name)
	err := c.mayUse(a, d.Name, q)
	if err == nil && q == nil && !d.Temporary {
		err = c.mayCreate(d.Name, nil)
	}
	if err != nil {
		return nil, err
	}
	return c.vhost.openQueue(d, c)
}

// DestinationInfo describes a queue or a topic.
type DestinationInfo struct {
	message.Destination // by its own name, not an alias; Temporary if it belongs to a connection
	Exists              bool

	// Of a queue.
	Durable, FromFile bool
	Stats             queue.Stats
}

// Lookup describes a queue or a topic, whoever owns it, if the user has a permission on it. It does not wait.
func (c *Conn) Lookup(d message.Destination) DestinationInfo {
	v := c.vhost
	info := DestinationInfo{Destination: v.canonical(d)}
	if c.may(auth.Any, info.Destination) != nil {
		return DestinationInfo{Destination: d}
	}
	if t := v.topic(info.Name); d.Topic && t != nil {
		info.Exists, info.Temporary = true, t.owner != nil
	}
	if q := v.queue(info.Name); !d.Topic && q != nil && !q.hidden() {
		v.mu.Lock()
		defer v.unlock()
		info.Exists, info.Temporary = true, q.owner != nil
		info.Durable, info.FromFile, info.Stats = q.def.Durable, q.def.FromFile, q.Stats()
	} else if others := v.standInsOf(info.Name); !d.Topic && len(others) > 0 && others[0].standIn.Owned {
		info.Exists, info.Temporary = true, true
	}
	return info
}

// Destroy deletes a queue with its messages, or a topic with its durable subscriptions. It fails while the
// destination has consumers. A missing one is no error.
func (c *Conn) Destroy(d message.Destination) error {
	d = c.vhost.canonical(d)
	if !d.Topic {
		_, err := c.DeleteQueue(d.Name, Conditions{Unused: true})
		return err
	}
	return c.change(func(v *vhost) error {
		t := v.topic(d.Name)
		if err := c.may(auth.Manage, d); err != nil && (t == nil || t.owner != c || !d.Temporary) {
			return err
		}
		if t != nil && t.owner != nil && t.owner != c {
			return fault.New(fault.Locked, "temporary topic '%s' belongs to another connection", d.Name)
		}
		if err := v.checkUnsubscribed(d); err != nil {
			return err
		}
		if !d.Temporary {
			for _, q := range v.subscriptionsTo(d) {
				if err := v.deleteQueue(q, Conditions{Unused: true}); fault.CodeOf(err) == fault.InUse {
					return err // it is promised; one that has a consumer just stays
				}
			}
		}
		if t != nil {
			v.removeTopic(t)
		}
		return nil
	})
}
