package openwire

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

// maxObjects bounds each of these on a connection: sessions, local transactions, and producers with consumers.
const maxObjects = 65_536

func errTooMany(what string) error {
	return resourceAllocation.errorf("a connection may have %d %s: close those that it no longer needs", maxObjects, what)
}

// jmsSession is a JMS session. All its producers share one stream, since JMS promises order by session.
type jmsSession struct {
	sends     *session.Producer
	producers map[int64]*producer
	consumers map[int64]*consumer
}

// roomIn returns the session in which a producer or a consumer is about to be made.
func (l *login) roomIn(id int64) (*jmsSession, error) {
	s := l.sessions[id]
	switch {
	case l.objects >= maxObjects:
		return nil, errTooMany("producers and consumers")
	case s != nil:
		return s, nil
	case len(l.sessions) >= maxObjects:
		return nil, errTooMany("sessions")
	}
	s = &jmsSession{sends: l.conn.NewProducer(), producers: map[int64]*producer{}, consumers: map[int64]*consumer{}}
	l.sessions[id] = s
	return s, nil
}

func (l *login) consumer(id *wire.ConsumerID) *consumer {
	if s := l.sessions[id.Session]; s != nil {
		return s.consumers[id.Value]
	}
	return nil
}

func (l *login) producer(id *wire.ProducerID) *producer {
	if s := l.sessions[id.Session]; s != nil {
		return s.producers[id.Value]
	}
	return nil
}

func (l *login) allConsumers() (all []*consumer) {
	for _, s := range l.sessions {
		all = slices.AppendSeq(all, maps.Values(s.consumers))
	}
	return all
}

// remove closes a session, a consumer or a producer. One that is unknown may be from before a failover.
func (l *login) remove(info *wire.RemoveInfo) {
	switch id := info.ID.(type) {
	case *wire.SessionID:
		if s := l.sessions[id.Value]; s != nil {
			l.closeConsumers(slices.Collect(maps.Values(s.consumers)), info.LastDelivered)
			l.objects -= len(s.producers)
			delete(l.sessions, id.Value)
		}
	case *wire.ConsumerID:
		if c := l.consumer(id); c != nil {
			l.closeConsumers([]*consumer{c}, info.LastDelivered)
		}
	case *wire.ProducerID:
		if l.producer(id) != nil {
			l.objects--
			delete(l.sessions[id.Session].producers, id.Value)
		}
	}
}

// closeConsumers gives back what they hold. The application has seen nothing after lastDelivered.
func (l *login) closeConsumers(consumers []*consumer, lastDelivered int64) {
	var holding []*session.Session
	for _, c := range consumers {
		c.pull.cancel()
		if c.advisor != nil {
			c.advisor.stop()
		} else {
			holding = append(holding, c.deliveries)
		}
		l.objects--
		delete(l.sessions[c.id.Session].consumers, c.id.Value)
	}
	if lastDelivered > 0 || lastDelivered == wire.NoneDelivered {
		l.conn.CloseSessions(holding, session.Tag(max(lastDelivered, 0)))
		return
	}
	for _, s := range holding {
		s.Close()
	}
}
