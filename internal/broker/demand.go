package broker

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
)

// A shared queue's messages go to a peer only as far as its consumers could take them. After each arrival the peer
// looks at their credit until they have some again, and then says how much. So an idle link costs nothing, and
// consumers pay nothing for being linked.
const (
	maxWant       = 2048    // of one consumer, however much credit it has
	maxTakenBytes = 8 << 20 // on their way into the outbound queue

	// The credit is looked at again after an eighth of the time that it has been lacking, within these bounds.
	soonestLook = time.Millisecond
	latestLook  = 250 * time.Millisecond
)

// demand is the consumers that a peer has on a queue with one selector. It is the sink of the queue of that name here.
type demand struct {
	link     *Link
	selector string
	queue    *Queue // nil if there is none
	attached *queue.Consumer
	allowed  int // guarded by the outbox's lock
}

type taken struct {
	queue.Departure
	demand *demand
}

// setDemands needs the virtual host's lock. It keeps what the peer has allowed to selectors that stay.
func (l *Link) setDemands(name string, selectors []string) {
	q := l.conn.vhost.queue(name)
	if !l.sharing.shares(q) || !l.peer.lastsAsLongAs(q) {
		q = nil
	}
	old := l.demands[name]
	var demands []*demand
	for _, text := range selectors {
		i := slices.IndexFunc(old, func(d *demand) bool { return d.selector == text })
		if i >= 0 && old[i].queue == q {
			demands = append(demands, old[i])
			continue
		}
		d := l.newDemand(q, text)
		if demands = append(demands, d); i >= 0 {
			l.conn.out.mu.Lock()
			d.allowed, old[i].allowed = old[i].allowed, 0
			l.conn.out.mu.Unlock()
		}
	}
	l.conn.out.mu.Lock()
	if l.demands[name] = demands; demands == nil {
		delete(l.demands, name)
	}
	l.conn.out.mu.Unlock()
	for _, d := range old {
		if d.attached != nil && !slices.Contains(demands, d) {
			d.attached.Close()
		}
	}
	resumeDemands(demands)
}

// lastsAsLongAs says whether the peer's queue of some name may be given the messages of the one here. One that ends at a
// restart, or with its last consumer, would lose what this one keeps.
func (p *peer) lastsAsLongAs(q *Queue) bool {
	theirs := p.standIns[q.name]
	return theirs != nil && (theirs.standIn.Durable || !q.durable) && (!theirs.standIn.AutoDelete || q.def.AutoDelete)
}

// reattach follows a queue that has come or gone here. It needs the virtual host's lock.
func (l *Link) reattach(name string) {
	var selectors []string
	for _, d := range l.demands[name] {
		selectors = append(selectors, d.selector)
	}
	if selectors != nil {
		l.setDemands(name, selectors)
	}
}

func (l *Link) newDemand(q *Queue, text string) *demand {
	d := &demand{link: l, selector: text, queue: q}
	if filter, err := define.CompileSelector(text); q != nil && err == nil {
		d.attached, _ = q.Attach(d, queue.ConsumerConfig{Selector: filter, Priority: math.MinInt, Passing: true, Remote: true}) // nil if it has stopped
	}
	return d
}

func resumeDemands(demands []*demand) {
	for _, d := range demands {
		if d.attached != nil {
			d.attached.Resume()
		}
	}
}

// Want allows a demand so many messages, less those that are on their way already.
func (l *Link) Want(name, selector string, n int) {
	l.conn.out.mu.Lock()
	demands := l.demands[name]
	for _, d := range demands {
		if d.selector == selector {
			d.allowed = n - l.unconfirmed[name]
		}
	}
	l.conn.out.mu.Unlock()
	resumeDemands(demands)
}

// Take implements queue.Sink.
func (d *demand) Take(o queue.Offer) bool {
	l := d.link
	out := l.conn.out
	out.mu.Lock()
	defer out.mu.Unlock()
	if d.allowed <= 0 || out.closed || l.takenBytes >= maxTakenBytes {
		return false
	}
	d.allowed--
	l.unconfirmed[d.queue.name]++
	l.takenBytes += sendingBytes(o.Message)
	o.Entry.Delivered = o.Redelivered
	l.taken = append(sized(l.taken, d.allowed), taken{queue.Departure{Entry: o.Entry, Message: o.Message, Kind: queue.Taken, Consumer: d.attached}, d})
	if len(l.taken) == 1 {
		out.do(l.forward)
	}
	return true
}

// End implements queue.Sink. The link hears of the queue's end as of any change.
func (*demand) End() {}

func (l *Link) takeAll() []taken {
	l.conn.out.mu.Lock()
	defer l.conn.out.mu.Unlock()
	all := l.taken
	l.taken = nil
	return all
}

// forward moves what the demands have taken into the outbound queue. It is for the writer.
func (l *Link) forward() {
	for all := l.takeAll(); len(all) > 0; {
		d, bytes := all[0].demand, 0
		n := slices.IndexFunc(all, func(t taken) bool { return t.demand != d })
		if n < 0 {
			n = len(all)
		}
		departures := make([]queue.Departure, n)
		for i, t := range all[:n] {
			departures[i], bytes = t.Departure, bytes+sendingBytes(t.Message)
		}
		all = all[n:]
		hops := []message.Hop{{Broker: l.peer.id, Queues: []string{d.queue.name}}}
		onward := &message.Extra{Onward: hops, Hopped: true, Lasting: d.queue.lasting.Load()}
		d.queue.transfer(departures, func(t *queue.Departure) ([]successor, error) {
			m := *t.Message
			t.Fate, m.Expires = queue.FateForwarded, t.Entry.At
			if m.Extra == nil {
				m.Extra = onward
			} else {
				x := m.Extend()
				x.Onward, x.Hopped, x.Lasting = hops, true, onward.Lasting
			}
			return l.peer.outbound.into(successor{message: &m, attempts: t.Entry.Attempts})
		}, func(int, error) { l.makeRoom(bytes) }) // after an error the link is closing, and they are back in their queue
	}
}

func (l *Link) makeRoom(bytes int) {
	var demands []*demand
	l.conn.out.mu.Lock()
	if l.takenBytes >= maxTakenBytes {
		demands = slices.Concat(slices.Collect(maps.Values(l.demands))...)
	}
	l.takenBytes -= bytes
	l.conn.out.mu.Unlock()
	resumeDemands(demands)
}

// ask notes that the peer has to hear what the consumers of some queues want. This and answer are for the writer.
func (l *Link) ask(names ...string) {
	for _, name := range names {
		if _, asked := l.asked[name]; !asked {
			l.asked[name] = time.Now()
		}
	}
}

// answer tells the peer of the consumers that have credit, and looks again later at those that have none.
func (l *Link) answer() {
	wait := latestLook
	for name, since := range l.asked {
		told := l.told[message.Destination{Name: name}.String()]
		wants, q := map[string]int{}, l.conn.vhost.queue(name)
		if q != nil && told.Shared {
			for _, sink := range q.Sinks(true) {
				if f := sink.(*feed); f.spare() > 0 {
					wants[f.selector()] += f.spare()
				}
			}
		}
		for selector, n := range wants {
			l.wire.Want(name, selector, n)
		}
		if len(wants) >= len(told.Consumers) || !told.Shared {
			delete(l.asked, name)
		} else {
			wait = min(wait, max(time.Since(since)/8, soonestLook))
		}
	}
	if len(l.asked) > 0 && (l.lookAt.IsZero() || time.Now().Add(wait).Before(l.lookAt)) {
		l.lookAt = time.Now().Add(wait)
		l.look.Reset(wait)
	}
}

func (l *Link) lookAgain() {
	l.conn.out.Do(func() {
		l.lookAt = time.Time{}
		l.answer()
	})
}

// spare returns how many more messages the feed's consumer could take now.
func (f *feed) spare() int {
	c := f.consumer
	c.session.conn.out.mu.Lock()
	defer c.session.conn.out.mu.Unlock()
	n := int64(maxWant)
	for _, cr := range []*credit{&c.prefetch, &c.session.prefetch} {
		if cr.limit != Unlimited && (!c.spec.AutoAck || cr.limit == 0) {
			n = min(n, cr.limit-cr.used)
		}
	}
	if c.gate.full() {
		return 0
	}
	return max(int(n), min(c.granted, maxWant))
}
