package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// linkWindow is how many messages may await a peer's confirm.
const linkWindow = 8192

// Crossing is a message on its way to some queues of a peer.
type Crossing struct {
	Sequence    uint64 // rises, and stays the same when the message is sent again
	Queues      []string
	Failures    uint32
	Redelivered bool
	Message     *message.Message
}

// Wire is how a Link talks to its peer. The outbox's writer calls its methods, and the peer's reader passes each call
// on to the method of its own Link that has the same name.
type Wire interface {
	// Learn tells what has changed. The first call has everything, and says so with whole.
	Learn(interests []Interest, whole bool)
	// Want says how many messages a queue's consumers with one selector could take now.
	Want(queue, selector string, n int)
	Receive(Crossing)
	// Confirm says that so many messages of this connection, counted from its first, are stored.
	Confirm(count uint64)
	// Held says why messages are being held back, or with no reason that they go on.
	Held(reason string)
}

// LinkOptions describes a connection with a peer.
type LinkOptions struct {
	VHost   string
	Peer    string // its ID
	Runs    Runs   // and its Runs
	Remote  string
	Sharing Sharing
	Wire    Wire
}

// Link is a connection with a peer, in both directions. Its reader calls Flush and Wait as a client's does.
type Link struct {
	conn     *Conn
	peer     *peer
	wire     Wire
	sharing  *sharing
	runs     Runs // the peer's
	session  *Session
	producer *Producer

	received, confirmed uint64 // the reader's
	broken              atomic.Bool

	// The writer's.
	told   map[string]Interest
	asked  map[string]time.Time // the queues whose consumers' wants the peer has yet to hear, and since when
	look   *time.Timer          // at those again
	lookAt time.Time

	// Guarded by the virtual host's lock.
	changed map[message.Destination]message.Time // with the time, for a subscription that its client has ended
	heldBy  string

	// Guarded by the outbox's lock.
	demands     map[string][]*demand
	taken       []taken
	takenBytes  int
	unconfirmed map[string]int // by queue
	sent        [][]string     // the queues of each message that awaits its confirm
}

// Runs returns what a peer needs to tell the broker's messages from those that it sent before a restore.
func (b *Broker) Runs() Runs { return b.ids.lease.Runs }

// Link starts an exchange with a peer. It fails with InUse while an earlier one is open.
func (b *Broker) Link(out *Outbox, o LinkOptions) (*Link, error) {
	v, err := b.existingVHost(o.VHost)
	if err != nil {
		return nil, err
	}
	l := &Link{
		wire: o.Wire, runs: o.Runs, sharing: o.Sharing.compile(), asked: map[string]time.Time{},
		demands: map[string][]*demand{}, unconfirmed: map[string]int{},
	}
	l.conn = v.adminConn(ConnOptions{Remote: o.Remote, Blocked: o.Wire.Held, Unblocked: func() { o.Wire.Held("") }})
	l.conn.out = out
	l.look = time.AfterFunc(latestLook, l.lookAgain)
	l.session, l.producer = l.conn.NewSession(SessionOptions{}), l.conn.NewProducer()
	if err := l.conn.change(func(v *vhost) error { return l.join(v, o) }); err != nil {
		l.Close()
		return nil, err
	}
	c, err := l.session.newConsumer(ConsumerSpec{Prefetch: linkWindow, Deliver: l.send})
	if err == nil {
		err = c.attach(l.peer.outbound)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	c.Start()
	return l, nil
}

func (l *Link) join(v *vhost, o LinkOptions) error {
	p, err := v.peer(o.Peer)
	switch {
	case err != nil:
		return err
	case p.link != nil:
		return fault.New(fault.InUse, "the broker '%s' is linked already", o.Peer)
	}
	l.peer, p.link = p, l
	p.up.Store(true)
	l.changed = map[message.Destination]message.Time{}
	for q := range v.allQueues() {
		l.changed[message.Destination{Name: q.name}] = 0
	}
	for t := range v.allTopics() {
		l.changed[t.destination] = 0
	}
	l.conn.out.Do(l.advertise)
	return nil
}

// Flush is Conn.Flush.
func (l *Link) Flush() { l.conn.Flush() }

// Wait is Conn.Wait.
func (l *Link) Wait() error { return l.conn.Wait() }

func (l *Link) send(d *Delivery) {
	queues := l.peer.queuesAt(d.Message)
	l.conn.out.mu.Lock()
	l.sent = append(l.sent, queues)
	l.conn.out.mu.Unlock()
	m := *d.Message
	m.Extend().Onward = nil
	l.wire.Receive(Crossing{Sequence: uint64(d.seq), Queues: queues, Failures: d.Failures, Redelivered: d.Redelivered, Message: &m})
}

// Confirm settles messages that the peer has stored.
func (l *Link) Confirm(count uint64) error {
	out := l.conn.out
	out.mu.Lock()
	n := count - l.confirmed
	if count < l.confirmed || n > uint64(len(l.sent)) {
		out.mu.Unlock()
		return fault.New(fault.Invalid, "the peer confirms %d messages, which it has not been sent", count)
	}
	for _, queues := range l.sent[:n] {
		for _, name := range queues {
			if l.unconfirmed[name]--; l.unconfirmed[name] <= 0 {
				delete(l.unconfirmed, name)
			}
		}
	}
	l.sent, l.confirmed = slices.Delete(l.sent, 0, int(n)), count
	out.mu.Unlock()
	l.session.Settle(Range{Last: Tag(count)}, Accepted, "")
	return nil
}

// arrived is what sets a peer's message apart from a client's. A queue that would refuse it holds it back.
type arrived struct {
	marks    *window
	queues   []string
	lasting  bool // it has left a durable queue, and must not join one that is less
	attempts store.Attempts
	queued   bool // a queue has had it before, so it is no new send
}

// onlyHopped is shared by the messages that have nothing else that is rare.
var onlyHopped = &message.Extra{Hopped: true}

// Receive stores a message once, however often it comes. One that the store cannot take holds the link for good.
func (l *Link) Receive(x Crossing) {
	c, m := l.conn, x.Message
	if err := c.broker.fits(m); err != nil {
		never := hold{retry: make(chan struct{}), reason: err.Error()}
		l.producer.step(func() hold { return never })
		return
	}
	a := &arrived{
		marks: &l.peer.outbound.keys, queues: x.Queues, attempts: store.Attempts{Failures: x.Failures, Delivered: x.Redelivered},
	}
	if m.Extra == nil {
		m.Extra = onlyHopped
	} else {
		extra := m.Extend()
		a.queued, a.lasting = extra.Hopped, extra.Lasting
		extra.Hopped, extra.Lasting = true, false
	}
	targets, err := c.vhost.arrivalQueues(a.queues, a.lasting)
	if err != nil {
		l.breakOff()
		return
	}
	l.received++
	o := op{
		Send: Send{Message: m, Producer: define.LinkPrefix + l.runs.of(x.Sequence), Sequence: x.Sequence, Token: l.received, Done: func(r Receipt) {
			l.ask(x.Queues...)
			if r.Err != nil {
				l.breakOff()
			}
			if !r.More && !l.broken.Load() {
				l.wire.Confirm(r.Token)
				l.answer()
			}
		}},
		targets: targets, arrived: a,
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	c.buffered += sendingBytes(m)
	l.producer.add(o)
}

// breakOff ends a link on which a message could not be stored, because the broker or the virtual host is ending. Nothing
// more is confirmed: a confirm counts for all that came before it.
func (l *Link) breakOff() {
	l.broken.Store(true)
	l.conn.out.Close()
}

// Held records why the peer takes no messages for now.
func (l *Link) Held(reason string) {
	l.conn.vhost.mu.Lock()
	defer l.conn.vhost.unlock()
	l.heldBy = reason
}

// Close ends the exchange, once the outbox's writer has returned. What the peer has not confirmed waits for the next
// one, and so does whatever is sent to its durable queues meanwhile.
func (l *Link) Close() {
	l.conn.out.Close()
	l.look.Stop()
	v := l.conn.vhost
	v.mu.Lock()
	if p := l.peer; p != nil {
		p.up.Store(false)
		v.forgetInterests(p, func(in Interest) bool { return !in.Durable })
		for _, q := range p.standIns {
			q.standIn.consumers.Store(nil)
		}
		for name := range l.demands {
			l.setDemands(name, nil)
		}
	}
	v.unlock()
	for _, t := range l.takeAll() {
		t.demand.queue.PutBack([]queue.Departure{t.Departure})
	}
	l.session.CloseAfter(0)
	l.conn.Close()
	v.mu.Lock()
	defer v.unlock()
	if l.peer != nil {
		l.peer.link = nil
	}
}
