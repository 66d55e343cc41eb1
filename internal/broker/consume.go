package broker

import (
	"errors"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxConsumers bounds those of one connection.
const maxConsumers = 65_536

func (s *Session) newConsumer(spec ConsumerSpec) (*Consumer, error) {
	c := &Consumer{session: s, id: s.conn.broker.ids.take(1), spec: spec}
	c.prefetch.limit, c.gate.limit = int64(spec.Prefetch), Unlimited
	var err error
	if c.selector, err = define.CompileSelector(spec.Selector); err != nil {
		return nil, err
	}
	s.conn.out.mu.Lock()
	defer s.conn.out.mu.Unlock()
	switch {
	case s.closed:
		return nil, fault.New(fault.Stopped, "the session is closed")
	case s.conn.consumers == maxConsumers:
		return nil, fault.New(fault.Full, "a connection may have %d consumers: cancel some, or use more connections", maxConsumers)
	}
	s.consumers[c] = struct{}{}
	s.conn.consumers++
	return c, nil
}

// Consume adds a consumer, which gets nothing until it is started.
func (s *Session) Consume(spec ConsumerSpec) (*Consumer, error) {
	spec.From = slices.Clone(spec.From)
	for i, d := range spec.From {
		spec.From[i] = s.conn.vhost.canonical(d)
	}
	c, err := s.newConsumer(spec)
	if err != nil {
		return nil, err
	}
	if spec.Browse {
		s.conn.Flush()
		for _, d := range spec.From {
			if q := s.conn.vhost.queue(d.Name); q != nil {
				err = errors.Join(err, s.conn.broker.await(q.Arrivals()))
			}
		}
	}
	if err == nil {
		err = s.conn.change(c.attachAll)
	}
	if err != nil {
		c.Cancel()
		return nil, err
	}
	return c, nil
}

// attachAll gives a new consumer a feed from each of its queues.
func (c *Consumer) attachAll(v *vhost) error {
	if c.spec.Existing.Name != "" {
		return c.attachSubscription(v)
	}
	var topics []message.Destination
	for _, d := range c.spec.From {
		if d.Topic {
			topics = append(topics, d)
		} else if err := c.attachQueues(v, d); err != nil {
			return err
		}
	}
	if len(topics) > 0 {
		q, err := c.subscribe(v, topics)
		if err != nil {
			return err
		}
		c.subscribed = q
		if err := c.attach(q); err != nil {
			return err
		}
	}
	v.rememberConsumer(c)
	return nil
}

// attachSubscription attaches to a subscription as it is.
func (c *Consumer) attachSubscription(v *vhost) error {
	q, err := c.session.conn.namedSubscription(c.spec.Existing, auth.Consume)
	if err == nil {
		err = q.checkSubscriber(c.session.conn)
	}
	if err == nil {
		err = c.attach(q)
	}
	if err == nil {
		c.spec.From = q.def.Subscription.destinations()
		v.rememberConsumer(c)
	}
	return err
}

func dialect(hash bool) route.Dialect {
	if hash {
		return route.Either
	}
	return route.ActiveMQ
}

// attachQueues attaches to the queue with a name, or to all that a wildcard matches.
func (c *Consumer) attachQueues(v *vhost, d message.Destination) error {
	conn := c.session.conn
	pattern := route.ParsePattern(d.Name, dialect(c.spec.Hash))
	if c.spec.Open && !d.Temporary && !pattern.Literal() && !v.isVirtualQueue(d.Name) {
		c.wildcards = append(c.wildcards, pattern)
		for q := range v.allQueues() {
			c.attachIfMatching(q)
		}
		return nil
	}
	q := v.queue(d.Name)
	if c.spec.Open {
		v.warnOfNearMiss(d.Name)
		var err error
		if q, err = conn.openQueue(d, auth.Consume); err != nil {
			return err
		}
	}
	if err := v.checkAccess(d.Name, q, conn, auth.Consume); err != nil {
		return err
	}
	return c.attach(q)
}

// attachIfMatching attaches to an ordinary queue that one of the consumer's wildcards matches, if its user may.
func (c *Consumer) attachIfMatching(q *Queue) {
	if q.owner != nil || q.hidden() || !slices.ContainsFunc(c.wildcards, func(p route.Pattern) bool { return p.Match(q.name) }) ||
		c.session.conn.mayUse(auth.Consume, q.name, q) != nil {
		return
	}
	if err := c.attach(q); err != nil {
		q.vhost.broker.log.Warn("a wildcard consumer leaves a queue out", "queue", q.name, "reason", err)
	}
}

// attach adds a feed from a queue, unless the consumer has one.
func (c *Consumer) attach(q *Queue) error {
	out := c.session.conn.out
	out.mu.Lock()
	attached := slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.queue == q })
	out.mu.Unlock()
	if attached {
		return nil
	}
	f, err := c.newFeed(q)
	if err != nil {
		return err
	}
	out.mu.Lock()
	cancelled, started := c.cancelled, c.started
	if !cancelled {
		c.feeds = append(slices.Clip(c.feeds), f)
	}
	out.mu.Unlock()
	if cancelled {
		f.source.Close()
	} else if started {
		f.source.Resume()
	}
	return nil
}

func (c *Consumer) newFeed(q *Queue) (*feed, error) {
	f := &feed{consumer: c, queue: q}
	if c.spec.Browse {
		f.source = q.Browse(f, c.selector)
		return f, nil
	}
	config := queue.ConsumerConfig{Priority: c.spec.Priority, Exclusive: c.spec.Exclusive, Sole: c.spec.Sole, Passing: c.passing}
	config.Convention = c.session.conn.convention
	if c.spec.Defaults != nil {
		config.Convention = policy.ConventionOf(c.spec.Defaults)
	}
	if q != c.subscribed {
		config.Selector = c.selector // a subscription's is applied on the way in
	}
	var err error
	f.attached, err = q.Attach(f, config)
	f.source = f.attached
	switch {
	case errors.Is(err, queue.ErrSole):
		return nil, fault.New(fault.Refused, "queue '%s' in vhost '%s' in exclusive use", q.name, q.vhost.name)
	case errors.Is(err, queue.ErrMaxConsumers):
		return nil, fault.New(fault.InUse, "cannot consume from queue '%s': %v", q.name, err)
	case err != nil:
		return nil, q.vhost.errNoQueue(q.name)
	}
	return f, nil
}

// Get fetches one message from a queue, whatever the prefetch. The writer calls done with it, or with nil if there
// is none, and with the number of those that are left.
func (s *Session) Get(name string, autoAck bool, timeout time.Duration, done func(d *Delivery, left int64)) error {
	conn := s.conn
	name = conn.vhost.queueName(name)
	q := conn.vhost.queue(name)
	if err := conn.vhost.checkAccess(name, q, conn, auth.Consume); err != nil {
		return err
	}
	c, err := s.newConsumer(ConsumerSpec{
		AutoAck: autoAck, Timeout: timeout, Deliver: func(d *Delivery) { done(d, q.Stats().Ready) },
	})
	if err != nil {
		return err
	}
	c.passing = true
	if err := c.attach(q); err != nil {
		c.Cancel()
		return err
	}
	c.Grant(1)
	c.Start()
	c.Drain(func(unused int) {
		if c.Cancel(); unused > 0 {
			done(nil, 0)
		}
	})
	return nil
}

// rememberConsumer enters a consumer that has all its feeds into the virtual host's lists.
func (v *vhost) rememberConsumer(c *Consumer) {
	out := c.session.conn.out
	out.mu.Lock()
	cancelled, feeds := c.cancelled, c.feeds
	out.mu.Unlock()
	if cancelled || c.spec.Browse {
		return
	}
	for _, f := range feeds {
		f.queue.chosenAt = message.Now()
		f.queue.touch()
	}
	v.consumers[c] = struct{}{}
	if len(c.wildcards) > 0 {
		v.wildcardConsumers[c] = struct{}{}
	}
	v.countConsumer(c, 1)
}

// forgetConsumer undoes rememberConsumer, and deletes the queues that existed only for the consumer.
func (v *vhost) forgetConsumer(c *Consumer, feeds []*feed) {
	v.mu.Lock()
	defer v.unlock()
	if _, known := v.consumers[c]; !known {
		return
	}
	delete(v.consumers, c)
	delete(v.wildcardConsumers, c)
	v.countConsumer(c, -1)
	for _, f := range feeds {
		f.queue.touch()
		if def := &f.queue.def; def.AutoDelete && !def.FromFile && (!def.Durable || !v.broker.stopped()) {
			_ = v.deleteQueue(f.queue, Conditions{Unused: true}) // it stays for another consumer, or a prepared transaction
		}
	}
}

func (v *vhost) countConsumer(c *Consumer, change int) {
	for _, d := range c.spec.From {
		v.consumerCounts[d] += change
		v.announce(v.consumerEvent(c, d, change < 0))
		if v.consumerCounts[d] == 0 {
			delete(v.consumerCounts, d)
		}
	}
}
