package broker

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxForwards bounds a chain of composite destinations.
const maxForwards = 16

// route completes a send's envelope and returns its queues. It needs c.sending.
func (c *Conn) route(s *Send) ([]*Queue, error) {
	const slabQueues = 256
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
	if cap(c.targets) == 0 {
		c.targets = make([]*Queue, 0, slabQueues)
	}
	r := routing{vhost: c.vhost, router: &c.router, message: m, queues: c.targets}
	if s.Create {
		r.creator = c
	}
	if len(s.To) == 0 {
		c.vhost.rename(m, s.Temporary)
	}
	err := c.maySend(s)
	if len(s.To) == 0 && err == nil {
		err = r.byEnvelope(s.Temporary)
	}
	for i := 0; i < len(s.To) && err == nil; i++ {
		err = r.toDestination(c.vhost.canonical(s.To[i]), nil)
	}
	queues := r.accepting()
	if c.targets = queues[len(queues):]; len(queues) == 0 && err == nil {
		c.vhost.unroutable(m)
	}
	return slices.Clip(queues), err
}

// routing finds the queues for one message.
type routing struct {
	vhost   *vhost
	router  *route.Router[*Queue]
	message *message.Message
	creator *Conn // of missing destinations; nil if they are not to be created
	inside  bool  // the broker itself sends it, so it may use an internal exchange
	queues  []*Queue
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
		return failf(Refused, "cannot publish to internal exchange '%s' in vhost '%s'", m.Exchange, v.name)
	case m.DeliverAt != 0 && (e.spec().Delayed || e == v.topicExchange):
		q, err := v.ownQueue(scheduledQueue)
		r.add(q)
		return err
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
	c := r.vhost.rules.Load().composites[d]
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
		var err error
		if q, err = r.vhost.queueOnFirstUse(d, r.creator); err != nil {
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
		if err := r.vhost.useTopic(d, m.Arrived); err != nil {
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
