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

// deadLetter routes a departing message where its queue's settings say, or else to the unrouted queue.
func (q *Queue) deadLetter(d queue.Departure, router *route.Router[*Queue]) successor {
	s, m := q.Settings(), buried(q, d)
	r := routing{vhost: q.vhost, router: router, message: m, inside: true}
	target := s.DeadLetterQueue
	if d.Reason == message.Expired && s.ExpiryQueue != "" {
		target = s.ExpiryQueue
	}
	switch {
	case target != "":
		m.Exchange, m.RoutingKey, m.Extra.Keys, m.Persistent = "", target, nil, true
		r.add(q.deadLetterQueue(target))
	case s.DeadLetterExchange != nil:
		m.Exchange = *s.DeadLetterExchange
		if s.DeadLetterRoutingKey != nil {
			m.RoutingKey, m.Extra.Keys = *s.DeadLetterRoutingKey, nil
		}
		if e := q.vhost.exchange(m.Exchange); e != nil && e.spec().Delayed {
			value, _ := router.Codecs.Property(m, "x-delay")
			m.DeliverAt, _ = DelayedUntil(value) // there is no sender to refuse a wrong one
		}
		_ = r.byEnvelope(false) // a missing exchange routes nowhere
	}
	targets := slices.DeleteFunc(r.accepting(), func(to *Queue) bool { return cycles(m.Extra.Deaths, to.name) })
	if len(targets) == 0 {
		targets = q.vhost.unrouted()
	}
	return successor{message: m, targets: targets}
}

// deadLetterQueue returns the queue that q's settings name, which is created on demand. It returns nil for q
// itself, and for a name like DLQ.DLQ.x, which a policy for all queues would go on deriving for ever.
func (q *Queue) deadLetterQueue(name string) *Queue {
	v := q.vhost
	if target := v.queue(name); target != nil && target != q {
		return target
	}
	v.mu.Lock()
	defer v.unlock()
	if name == q.name || q.def.Origin == deadLetters && strings.Contains(name, q.name) {
		return nil
	}
	target, _ := v.ensureQueue(queueDef{Name: name, Durable: true, Origin: deadLetters})
	return target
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
func buried(from *Queue, d queue.Departure) *message.Message {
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
