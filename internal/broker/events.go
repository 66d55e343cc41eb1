package broker

import (
	"maps"

	"github.com/pabal-mq/pabal/internal/message"
)

// EventKind is what an event is about. Kinds can be joined with |.
type EventKind uint8

// The kinds of event.
const (
	TemporaryDestinations EventKind = 1 << iota
	Destinations                    // the other queues and topics, whichever protocol made them
	Consumers
	Connections
)

// Event says that something has come into a virtual host, or has left it.
type Event struct {
	Kind        EventKind
	Removed     bool
	Destination message.Destination // of a consumer, as it named it; there is an event for each
	Conn        *Conn               // the connection, the consumer's, or the owner of a temporary destination
	Consumer    *Consumer
	Consumers   int // how many now name that destination
}

type watcher struct {
	conn   *Conn
	kinds  EventKind
	notify func(Event)
}

// Watch has the writer call notify for everything of some kinds that exists, and then for each change, until stop
// is called. An event is in the outbox before any delivery that followed it.
func (c *Conn) Watch(kinds EventKind, notify func(Event)) (stop func()) {
	v, w := c.vhost, &watcher{conn: c, kinds: kinds, notify: notify}
	v.mu.Lock()
	defer v.unlock()
	if !c.isClosed() {
		v.watchers[w] = struct{}{}
		v.replay(w)
	}
	return func() {
		v.mu.Lock()
		defer v.unlock()
		delete(v.watchers, w)
	}
}

func (v *vhost) replay(w *watcher) {
	if w.kinds&(Destinations|TemporaryDestinations) != 0 {
		for q := range v.allQueues() {
			if !q.hidden() {
				w.tell(q.event(false))
			}
		}
		for _, p := range v.peers {
			for name, q := range p.standIns {
				if q.standIn.Temporary {
					w.tell(destinationEvent(message.Destination{Name: name, Temporary: true}, nil, false))
				}
			}
		}
		for t := range v.allTopics() {
			w.tell(t.event(false))
		}
	}
	if w.kinds&Connections != 0 {
		for c := range v.conns {
			w.tell(Event{Kind: Connections, Conn: c})
		}
	}
	if w.kinds&Consumers != 0 {
		for c := range v.consumers {
			for _, d := range c.spec.From {
				w.tell(v.consumerEvent(c, d, false))
			}
		}
	}
}

func (w *watcher) tell(e Event) {
	if w.kinds&e.Kind == 0 || !w.conn.sees(e) {
		return
	}
	out := w.conn.out
	out.mu.Lock()
	out.do(func() { w.notify(e) })
	overrun := out.calls > maxUnreadCalls && !out.closed
	if overrun {
		out.close()
	}
	out.mu.Unlock()
	if overrun {
		w.conn.broker.log.Warn("a client that does not read its advisories is disconnected", "remote", w.conn.options.Remote)
	}
}

func (v *vhost) announce(e Event) {
	for w := range v.watchers {
		w.tell(e)
	}
}

func (v *vhost) unwatch(c *Conn) {
	maps.DeleteFunc(v.watchers, func(w *watcher, _ struct{}) bool { return w.conn == c })
}

func destinationEvent(d message.Destination, owner *Conn, removed bool) Event {
	if d.Temporary {
		return Event{Kind: TemporaryDestinations, Removed: removed, Destination: d, Conn: owner}
	}
	return Event{Kind: Destinations, Removed: removed, Destination: d}
}

func (v *vhost) consumerEvent(c *Consumer, d message.Destination, removed bool) Event {
	return Event{
		Kind: Consumers, Removed: removed, Destination: d, Conn: c.session.conn, Consumer: c, Consumers: v.consumerCounts[d],
	}
}
