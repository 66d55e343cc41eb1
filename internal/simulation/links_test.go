package simulation

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/mesh"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/store/codec"
)

var linkActions = []action{
	{"", 8, alone, func(n *node) { n.linkAll() }},
	{"cuts", 3, alone, (*node).cutInTraffic},
}

// wire is a link's connection between two brokers.
type wire struct {
	world *world
	ends  [2]*end
	// budget is how many more frames get through. The rest are lost, as in a connection that is about to break.
	budget  atomic.Int64
	running sync.WaitGroup
}

// end is one broker's side of a wire. It implements mesh.Wire, by passing each call to the other side's reader.
type end struct {
	wire  *wire
	node  *node
	life  *life
	other *end
	link  *mesh.Link
	out   *session.Outbox
	inbox chan func()

	// For the simulation's goroutine.
	heard       int         // the version of the other's topology
	unconfirmed []*arriving // what it has sent
	confirmed   uint64
	received    []*send
}

const inboxFrames = 1 << 10

func (w *world) linkAll() {
	for i, a := range w.nodes {
		for _, b := range w.nodes[:i] {
			if !a.isLinkedTo(b) {
				w.link(a, b)
			}
		}
	}
}

func (w *world) link(a, b *node) {
	a.say("links to %v", b)
	x := &wire{world: w}
	x.budget.Store(unlimited)
	for i, n := range []*node{a, b} {
		x.ends[i] = &end{wire: x, node: n, life: n.life, out: session.NewOutbox(), inbox: make(chan func(), inboxFrames), heard: -1}
	}
	for i, e := range x.ends {
		e.other = x.ends[1-i]
		peer := e.other.node.broker
		o := mesh.LinkOptions{VHost: define.DefaultVHost, Peer: peer.ID(), Runs: peer.Mesh.Runs(), Wire: e}
		var err error
		e.link, err = e.node.broker.Mesh.Link(e.out, o)
		w.must(err)
	}
	for _, e := range x.ends {
		go func() { _ = e.out.Run(func() error { return nil }) }() // nothing fails to be written
		x.running.Go(e.read)
	}
	w.wires = append(w.wires, x)
}

func (x *wire) joins(n *node) bool { return x.ends[0].node == n || x.ends[1].node == n }

func (e *end) read() {
	for frame := range e.inbox {
		if frame(); len(e.inbox) == 0 {
			e.link.Flush()
		}
	}
}

func (e *end) write(frame func()) {
	if e.wire.budget.Add(-1) >= 0 {
		e.other.inbox <- frame
	}
}

func (e *end) check(err error) {
	if err != nil {
		e.node.report(e.life, func() { e.node.must(err) })
	}
}

// Learn is never lost, so that the model knows what each broker has heard.
func (e *end) Learn(interests []mesh.Advert, whole bool) {
	if !e.life.dead.Load() && !e.other.life.dead.Load() {
		e.other.inbox <- func() { e.other.check(e.other.link.Learn(interests, whole)) }
	}
}

func (e *end) Want(queue, selector string, n int) {
	e.write(func() { e.other.link.Want(queue, selector, n) })
}

func (e *end) Held(reason string) { e.write(func() { e.other.link.Held(reason) }) }

// crossing identifies a message on a link, however often it is sent.
type crossing struct {
	from, to *node
	sequence uint64
	letter   *letter
}

// arriving is a message that crosses a link. For its sender it is a delivery, and for its receiver a send.
type arriving struct {
	letter *letter
	queues []string
	moved  bool // it has been in a queue, and is not a fresh copy
}

func (e *end) Receive(x mesh.Forwarded) {
	from, to := e.node, e.other
	m, err := codec.DecodeMessage(codec.AppendMessage(nil, x.Message), nil)
	e.check(err)
	a, sent := &arriving{queues: x.Queues, moved: m.Extras().Hopped}, x.Message
	x.Message = m
	from.post(func() {
		a.letter = from.letterOf(sent)
		a.letter.hopped, e.unconfirmed = true, append(e.unconfirmed, a)
	})
	e.write(func() {
		to.node.report(to.life, func() { to.arrive(a, m, crossing{from, to.node, x.Sequence, a.letter}) })
		to.link.Receive(x)
	})
}

func (e *end) arrive(a *arriving, m *message.Message, key crossing) {
	n := e.node
	s := &send{node: n, letter: a.letter, message: m, since: n.stepFrom, arriving: a}
	if s.landing, s.repeats = n.crossed[key]; !s.repeats {
		s.landing = &landing{}
		n.crossed[key] = s.landing
	}
	n.note(a.letter, "crosses from %v to %v for %v (sequence %d)", key.from, n, a.queues, key.sequence)
	e.received, n.sends = append(e.received, s), append(n.sends, s)
}

func (e *end) Confirm(count uint64) {
	e.node.report(e.life, func() {
		for _, s := range e.received[:count] {
			s.answered = true
		}
	})
	to := e.other
	e.write(func() {
		to.node.report(to.life, func() { to.settle(count) })
		to.check(to.link.Confirm(count))
	})
}

// settle lets the copies end that the peer has confirmed.
func (e *end) settle(count uint64) {
	for ; e.confirmed < count; e.confirmed++ {
		a := e.unconfirmed[0]
		e.unconfirmed = e.unconfirmed[1:]
		for _, p := range e.node.onwardTo(a.queues) {
			a.letter.permits = append(a.letter.permits, &permit{place: p, outcome: session.Accepted})
		}
	}
}

func (x *wire) showUnconfirmed(n *node) {
	for _, e := range x.ends {
		for _, a := range e.unconfirmed {
			if e.node == n {
				a.letter.seen = append(a.letter.seen, n.onwardTo(a.queues)...)
			}
		}
	}
}

// routes returns the lists of queues in which the message may be stored. One copy in the unrouted queue stands for all
// that have no queue.
func (a *arriving) routes(topologies []*topology) (routes [][]string) {
	for _, t := range topologies {
		results := [][]string{nil}
		for _, name := range a.queues {
			results = combine(results, a.choices(t, name))
		}
		for _, names := range results {
			a.letter.displaced = a.letter.displaced || slices.Contains(names, unrouted)
			slices.Sort(names)
			if names = slices.Compact(names); !slices.ContainsFunc(routes, func(r []string) bool { return slices.Equal(r, names) }) {
				routes = append(routes, names)
			}
		}
	}
	return routes
}

func (a *arriving) choices(t *topology, name string) [][]string {
	q, exists := t.queues[name]
	lasting := a.moved && slices.Contains(a.letter.lasting, name)
	switch {
	case exists && q.durable && !q.autoDelete:
		return [][]string{{name}}
	case lasting:
		return [][]string{{unrouted}}
	case exists: // it may have been durable when the message left
		return [][]string{{name}, {unrouted}}
	case strings.HasPrefix(name, subPrefix) || strings.HasPrefix(name, ownPrefix):
		return [][]string{nil, {unrouted}}
	}
	return [][]string{{unrouted}}
}

// forward follows a copy that a peer's consumers have drawn out of its queue.
func (e *ending) forward() {
	l, p := e.letter, e.node.at(onward+e.Name)
	l.lasting = slices.DeleteFunc(l.lasting, func(name string) bool { return name == e.Name })
	if q := e.node.now().queue(e.Name); e.stored && !q.autoDelete && !l.displaced {
		l.lasting = append(l.lasting, e.Name)
	}
	l.hopped = true
	l.owe(p, stay{kept: e.stored})
	l.expect([][]place{{p}}, nil)
}

// mayForward says whether a peer has a queue of the same name that lasts as long.
func (e *ending) mayForward() bool {
	name := e.Name
	return slices.ContainsFunc(e.decidedUnder(), func(t *topology) bool {
		here := t.queue(name)
		return slices.ContainsFunc(t.peers[:], func(peer map[string]queueModel) bool {
			there, ok := peer[name]
			return ok && (there.durable || !here.durable) && (!there.autoDelete || here.autoDelete || !here.durable)
		})
	})
}

// tellNews gives each broker's model what the other has told it during the step. The news may have come before
// or after any of its own changes.
func (x *wire) tellNews() {
	for _, e := range x.ends {
		n, own := e.node, e.node.recent()
		for _, news := range e.other.node.recent() {
			if news.version <= e.heard {
				continue
			}
			e.heard = news.version
			for _, t := range own {
				n.topologies = append(n.topologies, t.knowing(e.other.node, news.queues))
			}
		}
	}
}

func (t *topology) knowing(peer *node, queues map[string]queueModel) *topology {
	next := *t
	next.peers[peer.number] = queues
	return &next
}

func (n *node) hear(peer *node, queues map[string]queueModel) {
	n.topologies = append(n.topologies, n.now().knowing(peer, queues))
}

// tellPeersOfLoss has the peers' models hear that a queue is gone, though a crash may yet bring it back.
func (n *node) tellPeersOfLoss(name string) {
	queues := maps.Clone(n.now().queues)
	delete(queues, name)
	for _, peer := range n.nodes {
		if peer != n && n.isLinkedTo(peer) {
			peer.hear(n, queues)
		}
	}
}

func (n *node) isLinkedTo(peer *node) bool {
	return slices.ContainsFunc(n.wires, func(x *wire) bool { return x.joins(n) && x.joins(peer) })
}

// forgetPeer leaves only the durable queues of a peer that cannot be reached.
func (n *node) forgetPeer(peer *node) {
	queues := maps.Clone(n.now().peers[peer.number])
	maps.DeleteFunc(queues, func(_ string, q queueModel) bool { return !q.durable })
	n.hear(peer, queues)
}

// cutInTraffic breaks a link after one of its next few frames.
func (n *node) cutInTraffic() {
	if x := pick(n.world, n.wires...); x != nil {
		frames := n.Int64N(4)
		n.say("the link of %v and %v will break after %d frames", x.ends[0].node, x.ends[1].node, frames)
		x.budget.Store(frames)
		n.act(traffic)
		n.rest()
		n.observeAll()
		x.cut()
	}
}

func (x *wire) cut() {
	w := x.world
	w.wires = slices.DeleteFunc(w.wires, func(other *wire) bool { return other == x })
	x.budget.Store(0)
	for _, e := range x.ends {
		e.out.Close()
		<-e.out.Stopped()
	}
	for _, e := range x.ends {
		close(e.inbox)
	}
	x.running.Wait()
	for _, e := range x.ends {
		e.link.Close()
		e.node.forgetPeer(e.other.node)
		w.post(func() {
			for _, s := range e.received {
				s.abandoned = true
			}
		})
	}
}
