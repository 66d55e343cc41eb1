package broker

import (
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/store"
)

const (
	// maxDeaths bounds a message's history. The oldest records but the very first give way.
	maxDeaths = 64
	// maxCauseBytes bounds what is kept of a consumer's words.
	maxCauseBytes = 4096
)

// move is a queue's Mover: it settles each entry in the batch that enqueues what becomes of it.
func (q *Queue) move(departures []queue.Departure, done func()) {
	broker := q.vhost.broker
	broker.moves.RLock()
	defer broker.moves.RUnlock()
	if broker.stopped() {
		return
	}
	b := broker.newBatch()
	router := route.Router[*Queue]{Codecs: broker.shared.Codecs}
	for _, d := range departures {
		switch d.Kind {
		case queue.DeadLetter:
			b.deadLetter(q, d, &router)
		case queue.Due:
			b.release(q, d, &router)
		case queue.Postponed:
			m := *d.Message
			m.DeliverAt = d.Entry.NotBefore
			b.forward(&m, d.Entry.Attempts, q)
		}
		b.writes.Settle(q.ID(), d.Entry)
	}
	b.after = append(b.after, done)
	b.submit()
}

// forward enqueues a message that the broker already has, under a new id, and says whether a queue took it. No
// limit refuses it or holds it back: there is no sender left to tell.
func (b *batch) forward(m *message.Message, attempts store.Attempts, queues ...*Queue) (taken bool) {
	m.ID = b.broker.ids.take(1)
	for _, q := range queues {
		taken = b.admit(q, m, attempts, true) == nil || taken
	}
	b.record(m)
	return taken
}

func (b *batch) forwardUnrouted(v *vhost, m *message.Message) {
	for {
		q, err := v.ownQueue(UnroutedQueue)
		if err != nil || b.forward(m, store.Attempts{}, q) { // the queue may be deleted at just this moment
			return
		}
	}
}

// deadLetter enqueues a message where its queue's settings say, or else in the unrouted queue.
func (b *batch) deadLetter(from *Queue, d queue.Departure, router *route.Router[*Queue]) {
	s, m := from.Settings(), buried(from, d)
	r := routing{vhost: from.vhost, router: router, message: m, inside: true}
	target := s.DeadLetterQueue
	if d.Reason == message.Expired && s.ExpiryQueue != "" {
		target = s.ExpiryQueue
	}
	switch {
	case target != "":
		m.Exchange, m.RoutingKey, m.Extra.Keys, m.Persistent = "", target, nil, true
		r.add(from.deadLetterQueue(target))
	case s.DeadLetterExchange != nil:
		m.Exchange = *s.DeadLetterExchange
		if s.DeadLetterRoutingKey != nil {
			m.RoutingKey, m.Extra.Keys = *s.DeadLetterRoutingKey, nil
		}
		_ = r.byEnvelope(false) // a missing exchange routes nowhere
	}
	targets := slices.DeleteFunc(r.accepting(), func(q *Queue) bool { return cycles(m.Extra.Deaths, q.name) })
	if !b.forward(m, store.Attempts{}, targets...) {
		b.forwardUnrouted(from.vhost, m)
	}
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
