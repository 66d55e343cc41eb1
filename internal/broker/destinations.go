package broker

import (
	"slices"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/message"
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
	return failf(NotFound, "temporary topic '%s' does not exist: its connection has closed or deleted it", name)
}

// useTopic notes a send to a topic. It takes the lock if it has to.
func (v *vhost) useTopic(d message.Destination, now message.Time) error {
	if t := v.topic(d.Name); t != nil {
		t.usedAt.Store(int64(now))
		return nil
	}
	if d.Temporary {
		return errNoTemporaryTopic(d.Name)
	}
	v.mu.Lock()
	defer v.unlock()
	return v.openTopic(d, nil)
}

// openTopic lists a topic, unless it is listed already or is a wildcard.
func (v *vhost) openTopic(d message.Destination, owner *Conn) error {
	if err := checkName("topic", d.Name); err != nil {
		return err
	}
	if v.topic(d.Name) != nil ||
		owner == nil && (v.topicCount >= maxTopics || !route.ParsePattern(d.Name, route.ActiveMQ).Literal()) {
		return nil
	}
	t := &topic{destination: d, owner: owner}
	t.usedAt.Store(int64(message.Now()))
	v.topics.Store(d.Name, t)
	v.topicCount++
	if owner != nil {
		v.temporaryTopics[owner] = append(v.temporaryTopics[owner], t)
	}
	v.watchTopic(t)
	v.announce(t.event(false))
	return nil
}

func (v *vhost) removeTopic(t *topic) {
	v.topics.Delete(t.destination.Name)
	v.topicCount--
	t.reaper.stop()
	if owned := v.temporaryTopics[t.owner]; owned != nil {
		v.temporaryTopics[t.owner] = slices.DeleteFunc(owned, func(other *topic) bool { return other == t })
	}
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
func (c *Conn) Exists(d message.Destination) bool {
	d = c.vhost.canonical(d)
	if d.Topic {
		return c.vhost.topic(d.Name) != nil
	}
	return c.vhost.queue(d.Name) != nil
}

// Open creates a queue or a topic, as its first use would. A temporary one then belongs to the connection.
func (c *Conn) Open(d message.Destination) error {
	d = c.vhost.canonical(d)
	return c.change(func(v *vhost) (err error) {
		switch q, t := v.queue(d.Name), v.topic(d.Name); {
		case d.Topic && d.Temporary && t != nil && t.owner != c:
			err = failf(Locked, "temporary topic '%s' belongs to another connection", d.Name)
		case d.Topic && d.Temporary:
			err = v.openTopic(d, c)
		case d.Topic:
			err = v.openTopic(d, nil)
		case !d.Temporary:
			_, err = v.openQueue(d, c)
		case q != nil:
			err = v.checkAccess(d.Name, q, c)
		default:
			_, err = v.createQueue(queueDef{Name: d.Name, Defaults: c.options.Defaults, temporary: true}, c)
		}
		return err
	})
}

// DestinationInfo describes a queue or a topic. Of a topic it has only the first two fields.
type DestinationInfo struct {
	Exists    bool
	Temporary bool // it belongs to a connection
	Durable   bool
	FromFile  bool
	Queue     *Queue
}

// Lookup describes a queue or a topic, whoever owns it. It does not wait.
func (c *Conn) Lookup(d message.Destination) DestinationInfo {
	v := c.vhost
	if d.Topic {
		t := v.topic(d.Name)
		return DestinationInfo{Exists: t != nil, Temporary: t != nil && t.owner != nil}
	}
	q := v.queue(d.Name)
	if q == nil || q.hidden() {
		return DestinationInfo{}
	}
	v.mu.Lock()
	defer v.unlock()
	return DestinationInfo{Exists: true, Temporary: q.owner != nil, Durable: q.def.Durable, FromFile: q.def.FromFile, Queue: q}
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
		if t != nil && t.owner != nil && t.owner != c {
			return failf(Locked, "temporary topic '%s' belongs to another connection", d.Name)
		}
		if v.consumerCounts[d] > 0 {
			return failf(Mismatch, "topic '%s' still has subscribers", d.Name)
		}
		if t != nil {
			v.removeTopic(t)
		}
		if !d.Temporary {
			v.removeSubscriptionsTo(d)
		}
		return nil
	})
}
