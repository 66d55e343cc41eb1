package broker

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxForwards bounds a chain of composite destinations.
const maxForwards = 16

// route completes a send's envelope and returns its queues. It needs c.sending.
func (c *Conn) route(s *Send) ([]*Queue, error) {
	if c.isClosed() {
		return nil, errStopped
	}
	m := s.Message
	if c.now == 0 {
		c.now = message.Now()
	}
	m.Arrived = cmp.Or(m.Arrived, c.now)
	if err := startSchedule(m); err != nil {
		return nil, err
	}
	return c.findQueues(s)
}

// findQueues returns the queues of a send as the topology is now.
func (c *Conn) findQueues(s *Send) ([]*Queue, error) {
	const slabQueues = 256
	if cap(c.targets) == 0 {
		c.targets = make([]*Queue, 0, slabQueues)
	}
	m, key := s.Message, s.Message.RoutingKey
	r := routing{vhost: c.vhost, router: &c.router, message: m, queues: c.targets}
	if s.Create {
		r.creator = c
	}
	queues, err := r.find(func() error {
		if len(s.To) == 0 {
			m.RoutingKey = key
			c.vhost.rename(m, s.Temporary)
		}
		err := c.maySend(s)
		if len(s.To) == 0 && err == nil {
			err = r.byEnvelope(s.Temporary)
		}
		for i := 0; i < len(s.To) && err == nil; i++ {
			err = r.toDestination(c.vhost.canonical(s.To[i]), nil)
		}
		return err
	})
	c.targets = queues[len(queues):]
	return slices.Clip(queues), err
}

// routing finds the queues for one message.
type routing struct {
	vhost   *vhost
	router  *route.Router[*Queue]
	message *message.Message
	creator *Conn // of missing destinations; nil if they are not to be created
	inside  bool  // the broker itself sends it, so it may use an internal exchange
	locked  bool  // the virtual host's lock is held, so destinations can be created
	queues  []*Queue
}

// errNeedsLock ends a pass without the virtual host's lock that would have to create a destination.
var errNeedsLock = errors.New("routing needs the lock")

// find calls follow to collect queues, and returns those that take the message. The result is that of one state of the
// topology: a pass takes no lock, and one that a change has overlapped is repeated under the virtual host's.
func (r *routing) find(follow func() error) ([]*Queue, error) {
	v, empty := r.vhost, r.queues
	if before := v.routes.Load(); before%2 == 0 {
		if err := follow(); err != errNeedsLock { //nolint:errorlint // it is never wrapped
			queues := r.accepting()
			if v.routes.Load() == before {
				return queues, err
			}
		}
	}
	v.mu.Lock()
	defer v.unlock()
	r.locked, r.queues = true, empty
	err := follow()
	return r.accepting(), err
}

// toOwnQueue routes to a queue that the broker creates when it first needs it.
func (r *routing) toOwnQueue(def queueDef) (err error) {
	q := r.vhost.queue(def.Name)
	switch {
	case q == nil && !r.locked:
		return errNeedsLock
	case q == nil:
		q, err = r.vhost.createQueue(def, nil)
	}
	r.add(q)
	return err
}

// toScheduler holds a delayed message. It is stored if one of the queues for which it is meant now would keep it.
func (r *routing) toScheduler() error {
	if m := r.message; !m.Persistent {
		due := *m
		due.DeliverAt = 0
		ahead := routing{vhost: r.vhost, router: r.router, message: &due, inside: true, locked: r.locked}
		if err := ahead.byEnvelope(false); errors.Is(err, errNeedsLock) {
			return err
		}
		m.Persistent = slices.ContainsFunc(ahead.accepting(), func(q *Queue) bool { return q.Keeps(&due) })
	}
	return r.toOwnQueue(queueDef{Name: define.ScheduledQueue, Kind: schedulerKind, Durable: true})
}

// byEnvelope follows the message's own exchange and routing key. If that exchange delays it, it is held, and routed
// when its time has come.
func (r *routing) byEnvelope(temporary bool) error {
	m, v := r.message, r.vhost
	d := message.Destination{Name: m.RoutingKey, Temporary: temporary}
	if m.Exchange == "" {
		for _, key := range m.Extras().Keys {
			if err := r.toDestination(message.Destination{Name: key}, nil); err != nil {
				return err
			}
		}
		return r.toDestination(d, nil)
	}
	e := v.exchange(m.Exchange)
	switch {
	case e == nil:
		return v.errNoExchange(m.Exchange)
	case e.spec().Internal && !r.inside:
		return fault.New(fault.Refused, "cannot publish to internal exchange '%s' in vhost '%s'", m.Exchange, v.name)
	case m.DeliverAt != 0 && (e.spec().Delayed || e == v.topicExchange):
		return r.toScheduler()
	case e == v.topicExchange:
		d.Topic = true
		return r.toDestination(d, nil)
	}
	r.queues = r.router.Route(e.table, m, r.queues)
	return nil
}

// toDestination routes to a queue or a topic, through the composite of that name if there is one. Through holds
// the composites that led here.
func (r *routing) toDestination(d message.Destination, through []*composite) error {
	c := r.vhost.composite(d)
	if c != nil && !slices.Contains(through, c) && len(through) < maxForwards {
		if taken, err := r.toForwards(c.exclusive, append(through, c)); taken || err != nil {
			return err
		}
		if _, err := r.toForwards(c.others, append(through, c)); c.ForwardOnly || err != nil {
			return err
		}
	}
	if d.Topic {
		return r.toTopic(d)
	}
	q := r.vhost.queue(d.Name)
	if q != nil && q.hidden() {
		if r.creator != nil {
			return define.CheckQueueName(d.Name) // its client would never learn that the message went nowhere
		}
		return nil
	}
	if q == nil && r.toStandIns(d.Name) {
		return nil
	}
	if q == nil && r.creator != nil && !d.Temporary && len(through) == 0 {
		if err := r.creator.mayCreate(d.Name, nil); err != nil {
			return err
		}
	}
	if q == nil && (r.creator != nil || d.Temporary || len(through) > 0) {
		if !r.locked {
			return errNeedsLock
		}
		var err error
		if q, err = r.vhost.openQueue(d, r.creator); err != nil {
			return err
		}
	}
	r.add(q)
	return nil
}

// toForwards routes to the targets whose selectors match, and reports whether there was one.
func (r *routing) toForwards(targets []forward, through []*composite) (matched bool, err error) {
	for _, to := range targets {
		if err == nil && to.selector.Matches(r.message, r.router.Codecs) {
			matched, err = true, r.toDestination(to.destination, through)
		}
	}
	return matched, err
}

// toStandIns routes to a queue that only peers have, unless the sender would create it here.
func (r *routing) toStandIns(name string) bool {
	others := r.vhost.standInsOf(name)
	if i := slices.IndexFunc(others, func(q *Queue) bool { return q.standIn.Owned }); i >= 0 {
		others = others[i : i+1]
	} else if r.creator != nil {
		return false
	}
	for _, q := range others {
		r.add(q)
	}
	return len(others) > 0
}

func (r *routing) toTopic(d message.Destination) error {
	m := r.message
	if r.creator != nil || d.Temporary {
		if err := r.useTopic(d); err != nil {
			return err
		}
	}
	if m.Exchange != message.TopicExchange || m.RoutingKey != d.Name {
		renamed := *m
		renamed.RoutingKey = d.Name
		m = &renamed
	}
	r.queues = r.router.Route(r.vhost.topicExchange.table, m, r.queues)
	return nil
}

// useTopic notes a send to a topic.
func (r *routing) useTopic(d message.Destination) error {
	switch t := r.vhost.topic(d.Name); {
	case t != nil:
		t.usedAt.Store(int64(r.message.Arrived))
		return nil
	case d.Temporary:
		return errNoTemporaryTopic(d.Name)
	case !r.vhost.wouldList(d.Name):
		return define.CheckName("topic", d.Name)
	case !r.locked:
		return errNeedsLock
	}
	return r.vhost.openTopic(d, nil)
}

func (r *routing) add(q *Queue) {
	if q != nil && !slices.Contains(r.queues, q) {
		r.queues = append(r.queues, q)
	}
}

// accepting returns the queues that were found, but for those whose own selector does not match.
func (r *routing) accepting() []*Queue {
	queues := slices.DeleteFunc(r.queues, func(q *Queue) bool {
		return !q.selector.Load().Matches(r.message, r.router.Codecs)
	})
	if r.vhost.linked.Load() {
		return r.sendOnward(queues)
	}
	return queues
}
