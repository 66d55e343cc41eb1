package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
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

	// Producer and Sequence, if set, identify a message that its client may send again after a failover. Resumed says
	// that the client has reconnected. Only then is one that has been stored before dropped, and answered as a success.
	Producer string
	Sequence uint64
	Resumed  bool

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
	targets   []*Queue
	branch    *branch
	arrived   *arrived // nil unless it has come over a link
	step      func() hold
	referring bool // it has had to wait, and holds a reference to each of its targets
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
		return fault.New(fault.Invalid, "%v", err)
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
			p.referAll()
			return h
		}
		c.batch().sendingBytes += size
		o.unrefer()
		*o = op{}
	}
	if len(c.held) > 0 {
		delete(c.held, p)
	}
	p.ops, p.next = p.ops[:0], 0
	return hold{}
}

// referAll keeps the queues of the sends that wait from being removed for lack of use. Only the first, which may have
// been routed again, and the newest can be without their references.
func (p *Producer) referAll() {
	p.conn.held[p] = struct{}{}
	for i := len(p.ops) - 1; i > p.next && !p.ops[i].referring; i-- {
		p.ops[i].refer()
	}
	p.ops[p.next].refer()
}

func (p *Producer) unreferAll() {
	for i := p.next; i < len(p.ops); i++ {
		p.ops[i].unrefer()
	}
}

func (o *op) refer() {
	if !o.referring {
		o.referring = true
		for _, q := range o.targets {
			q.refer()
		}
	}
}

func (o *op) unrefer() {
	if o.referring {
		o.referring = false
		for _, q := range o.targets {
			q.unrefer()
		}
	}
}

// carryOut admits a send to its queues, or gives it to its transaction.
func (p *Producer) carryOut(o *op) hold {
	c, m := p.conn, o.Message
	if c.open != nil && c.open.bytes+m.Size() > store.MaxBatchBytes {
		c.cut()
	}
	c.batch().coming = len(p.ops) - p.next - 1
	var h hold
	var err error
	switch {
	case o.Producer != "" && c.isResent(o):
		c.dropResent(o)
	case o.branch != nil:
		h, err = c.addToBranch(o)
	default:
		h, err = c.enqueue(o)
	}
	if h.retry == nil && o.Done != nil && (!o.Quiet || err != nil) {
		b, receipt := c.batch(), Receipt{Token: o.Token, Message: m, Routed: len(o.targets) > 0, Err: err}
		b.answers = append(sized(b.answers, b.coming), answer{producer: p, done: o.Done, receipt: receipt})
	}
	return h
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
