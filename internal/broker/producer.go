package broker

import (
	"errors"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// Send is a message on its way in.
type Send struct {
	// Message becomes the broker's, which sets its ID and, if that is zero, Arrived. It goes to its Exchange and
	// RoutingKey.
	Message *message.Message
	// To, if set, is where it goes instead: each of these queues and topics, atomically.
	To []message.Destination
	// Create makes a missing queue on first use. Without it, a message for one is just not routed.
	Create bool
	// Temporary says that Message's own destination is a temporary one, which must exist.
	Temporary bool

	// Producer and Sequence, if set, identify a message that its client may send again after a failover. One whose
	// sequence is not above the producer's last is dropped, and answered as a success.
	Producer string
	Sequence uint64

	// Done, if set, is called by the writer once the message is durable, or has been refused. In a transaction it
	// is called once the message is part of that. The calls of one producer are made in order.
	Done  func(Receipt)
	Token uint64 // for the receipt
	Quiet bool   // Done is called only for a refusal
}

// Receipt answers a Send.
type Receipt struct {
	Token   uint64
	Message *message.Message
	Routed  bool  // it reached at least one queue
	Err     error // Full, if a queue refused its copy; the others keep theirs
	More    bool  // the writer's very next call is for another receipt of this producer
}

// Producer is an ordered stream of sends. When one has to wait for room the later ones wait behind it, and other
// producers go on. It needs no closing.
type Producer struct {
	conn *Conn

	// Guarded by conn.sending.
	ops       []op
	next      int
	dirty     bool
	waitingOn <-chan struct{}
	blocked   bool
}

// op is a send, or else a step that is to run in order with the sends.
type op struct {
	Send
	targets []*Queue
	branch  *branch
	arrived *arrived // nil unless it has come over a link
	step    func() hold
}

// hold is why an op cannot run yet. Its zero value is no hold.
type hold struct {
	retry  <-chan struct{}
	reason string // for the client; empty if the wait is a short one
}

const storeIsFull = "the broker's store is full"

// NewProducer returns a producer.
func (c *Conn) NewProducer() *Producer { return &Producer{conn: c} }

// Send routes a message, and collects it for the next Flush. After an error Done is not called.
func (p *Producer) Send(s Send) error { return p.send(s, nil) }

func (p *Producer) send(s Send, br *branch) error {
	c := p.conn
	if err := c.broker.fits(s.Message); err != nil {
		return failf(Invalid, "%v", err)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	targets, err := c.route(&s)
	if err == nil {
		c.buffered += sendingBytes(s.Message)
		p.add(op{Send: s, targets: targets, branch: br})
	}
	return err
}

// fits fails for a message that the store cannot take, even a transient one: its dead letter is stored.
func (b *Broker) fits(m *message.Message) error {
	if limited, ok := b.store().(store.Limited); ok {
		return limited.Fits(m)
	}
	return nil
}

// Then has the writer call f when all that has been sent so far has been answered.
func (p *Producer) Then(f func()) {
	p.step(func() hold {
		p.conn.reply(f)
		return hold{}
	})
}

func (p *Producer) step(f func() hold) {
	p.conn.sending.Lock()
	defer p.conn.sending.Unlock()
	p.conn.buffered += opOverheadBytes
	p.add(op{step: f})
}

func (p *Producer) add(o op) {
	p.ops = append(p.ops, o)
	p.markDirty()
}

func (p *Producer) markDirty() {
	if !p.dirty {
		p.dirty = true
		p.conn.dirty = append(p.conn.dirty, p)
	}
}

// run carries out ops until one is held.
func (p *Producer) run() hold {
	c := p.conn
	for ; p.next < len(p.ops); p.next++ {
		o, size := &p.ops[p.next], opOverheadBytes
		var h hold
		if o.step != nil {
			h = o.step()
		} else {
			size = sendingBytes(o.Message)
			h = p.carryOut(o)
		}
		if h.retry != nil {
			if p.next > len(p.ops)/2 {
				p.ops, p.next = slices.Delete(p.ops, 0, p.next), 0
			}
			return h
		}
		c.batch().sendingBytes += size
		*o = op{}
	}
	p.ops, p.next = p.ops[:0], 0
	return hold{}
}

// carryOut admits a send to its queues, or gives it to its transaction.
func (p *Producer) carryOut(o *op) hold {
	c, m := p.conn, o.Message
	if c.open != nil && c.open.bytes+m.Size() > store.MaxBatchBytes {
		c.cut()
	}
	c.batch().coming = len(p.ops) - p.next - 1
	receipt := Receipt{Token: o.Token, Message: m, Routed: len(o.targets) > 0}
	var h hold
	switch {
	case o.Producer != "" && c.repeats(o.marks(c), o.Producer, o.Sequence):
		for _, q := range o.targets {
			q.Drop(m, queue.FateDuplicate)
		}
	case o.branch != nil:
		h, receipt.Err = o.branch.add(c, o)
	default:
		h, receipt.Err = c.enqueue(o)
	}
	if h.retry == nil && o.Done != nil && (!o.Quiet || receipt.Err != nil) {
		b := c.batch()
		b.answers = append(sized(b.answers, b.coming), answer{producer: p, done: o.Done, receipt: receipt})
	}
	return h
}

// enqueue admits a message to all its queues or, if one of them or a store holds it back, to none.
func (c *Conn) enqueue(o *op) (hold, error) {
	m := o.Message
	for _, q := range o.targets {
		if h := q.gate(len(m.Body), o.arrived != nil); h.retry != nil {
			return h, nil
		}
	}
	b := c.batch()
	if h := b.reserve(store.Store.Reserve, m, o.targets); h.retry != nil {
		return h, nil
	}
	m.ID = c.broker.ids.take(1)
	var refusing []*Queue
	orphaned := false
	for _, q := range o.targets {
		if err := c.admitOnce(q, o); errors.Is(err, queue.ErrFull) {
			refusing = append(refusing, q)
		} else if err != nil && o.arrived != nil && isMissed(q.name) {
			orphaned = true // its queue was deleted while it waited
		}
	}
	if b.record(m); orphaned {
		b.forward(successor{message: new(*m), attempts: o.arrived.attempts, targets: c.vhost.unrouted()})
	}
	for _, q := range refusing {
		if q.Settings().Overflow == policy.RefuseDeadLetter {
			b.forward(q.deadLetter(queue.Departure{Message: m, Reason: message.OverLimit}, &c.router))
		}
	}
	if len(refusing) > 0 && o.arrived == nil {
		return hold{}, refusing[0].errFull()
	}
	if o.Producer != "" {
		o.marks(c).remember(b, o.Producer, o.Sequence, m.Persistent)
	}
	return hold{}, nil
}

// marks returns the window that has the last sequence of the op's producer.
func (o *op) marks(c *Conn) *window {
	if o.arrived != nil {
		return o.arrived.marks
	}
	return &c.broker.producers
}

// admit gives the op's message a place in one of its queues. A peer's has waited for room, and is not refused.
func (o *op) admit(b *batch, q *Queue) error {
	if o.arrived != nil {
		return b.admit(q, o.Message, o.arrived.attempts, q.Settings().Overflow == policy.Refuse)
	}
	return b.admit(q, o.Message, store.Attempts{}, false)
}

// reserve sets room aside for a message in each store that may get it.
func (b *batch) reserve(ask func(store.Store, int) <-chan struct{}, m *message.Message, targets []*Queue) hold {
	const recordBytes, entryBytes = 64, 32
	var needed [2]int
	for _, q := range targets {
		if q.Keeps(m) {
			needed[queue.Durable] += entryBytes
		} else if q.Spills() {
			needed[queue.Spilled] += entryBytes
		}
	}
	for home, bytes := range needed {
		if bytes == 0 {
			continue
		}
		bytes += m.Size() + recordBytes
		if retry := ask(b.broker.shared.Stores[home], bytes); retry != nil {
			b.broker.awaitedRoom.Store(retry)
			return hold{retry: retry, reason: storeIsFull}
		}
		b.writes.To(queue.Home(home)).Reserved += bytes
	}
	return hold{}
}
