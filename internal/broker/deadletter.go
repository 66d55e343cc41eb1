package broker

import (
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
)

const (
	// maxDeaths bounds a message's history. The oldest records but the very first give way.
	maxDeaths = 64
	// maxCauseBytes bounds what is kept of a consumer's words.
	maxCauseBytes = 4096
)

// deadLetter routes a departing message to its target, or else to the unrouted queue.
func (q *Queue) deadLetter(d *queue.Departure, router *route.Router[*Queue]) ([]successor, error) {
	m, target := buried(q, d), d.Target
	d.Fate = queue.FateDeadLettered
	r := routing{vhost: q.vhost, router: router, message: m, inside: true}
	// A missing exchange, or a name that no queue may have, leads nowhere.
	targets, _ := r.find(func() error {
		switch {
		case target.Queue != "":
			m.Exchange, m.RoutingKey, m.Extra.Keys, m.Persistent = "", target.Queue, nil, true
			return r.toDeadLetterQueue(q, target.Queue)
		case target.Exchange != nil:
			return r.toDeadLetterExchange(*target.Exchange, target.RoutingKey)
		}
		return nil
	})
	targets = slices.DeleteFunc(targets, func(to *Queue) bool { return cycles(m.Extra.Deaths, to.name) })
	return q.vhost.orUnrouted(successor{message: m, targets: targets})
}

// orUnrouted sends a successor that has no target to the unrouted queue. It takes the lock if it has to.
func (v *vhost) orUnrouted(s successor) ([]successor, error) {
	if len(s.targets) > 0 {
		return []successor{s}, nil
	}
	q, err := v.unrouted()
	s.targets, s.fresh = []*Queue{q}, false
	return []successor{s}, err
}

func (r *routing) toDeadLetterExchange(exchange string, key *string) error {
	m := r.message
	m.Exchange, m.DeliverAt = exchange, 0
	if key != nil {
		m.RoutingKey, m.Extra.Keys = *key, nil
	}
	if e := r.vhost.exchange(exchange); e != nil && e.spec().Delayed {
		value, _ := r.router.Codecs.Property(m, "x-delay")
		m.DeliverAt, _ = DelayedUntil(value) // there is no sender to refuse a wrong one
	}
	return r.byEnvelope(false)
}

// toDeadLetterQueue routes to a queue that is created on demand. It leads nowhere for the queue that the message comes
// from, and for a name like DLQ.DLQ.x, which a policy for all queues would go on deriving for ever.
func (r *routing) toDeadLetterQueue(from *Queue, name string) error {
	switch target := r.vhost.queue(name); {
	case name == from.name || target != nil && target.internal():
		return nil
	case target == nil && !r.locked:
		return errNeedsLock
	case target == nil && from.def.Origin == deadLetters && strings.Contains(name, from.name):
		return nil
	}
	return r.toOwnQueue(queueDef{Name: name, Durable: true, Origin: deadLetters})
}

// cycles says whether a message would return to a queue that it has left with no consumer rejecting it since.
func cycles(deaths []message.Death, target string) bool {
	for _, d := range deaths {
		if d.Reason == message.Rejected {
			return false
		}
		if d.Queue == target {
			return true
		}
	}
	return false
}

// buried returns a copy of a departing message with its death recorded, and without an expiry.
func buried(from *Queue, d *queue.Departure) *message.Message {
	m, extra := *d.Message, d.Message.Extras()
	death := message.Death{
		Queue: from.name, Reason: d.Reason, Count: 1, Time: message.Now(), First: len(extra.Deaths) == 0,
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arrived: m.Arrived, Expires: m.Expires, Persistent: m.Persistent,
	}
	deaths := []message.Death{death}
	for _, earlier := range extra.Deaths {
		if earlier.Queue == death.Queue && earlier.Reason == death.Reason {
			deaths[0] = earlier
			deaths[0].Count++
		} else if len(deaths) < maxDeaths || earlier.First {
			deaths = append(deaths, earlier)
		}
	}
	deaths[0].Cause = strings.ToValidUTF8(d.Cause[:min(len(d.Cause), maxCauseBytes)], "")
	extra.Deaths, extra.Schedule = deaths, nil
	m.Extra, m.Arrived, m.Expires, m.DeliverAt = &extra, death.Time, 0, 0
	return &m
}
