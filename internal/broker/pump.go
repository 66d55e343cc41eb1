package broker

import "github.com/pabal-mq/pabal/internal/message"

// opOverheadBytes counts for each op that waits, so that empty messages are bounded too.
const opOverheadBytes = 512

func sendingBytes(m *message.Message) int { return m.Size() + opOverheadBytes }

// answer is a receipt, or else a plain callback.
type answer struct {
	producer *Producer
	done     func(Receipt)
	receipt  Receipt
	call     func()
}

// pump runs the producers that have something to do, and submits the result. Entries are admitted only here, so
// none is left holding up its queue while a client is slow.
func (c *Conn) pump() {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.now = 0; len(c.dirty) == 0 || c.isClosed() {
		return
	}
	c.out.mu.Lock()
	c.sendingBytes += c.buffered
	c.out.mu.Unlock()
	c.buffered = 0
	for _, p := range c.dirty {
		p.dirty = false
		p.wait(p.run())
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	c.cut()
}

// wait arranges for a held producer to be run again, and tells the client when its state changes.
func (p *Producer) wait(h hold) {
	c := p.conn
	if blocked := h.reason != ""; blocked != p.blocked {
		p.blocked = blocked
		c.noteBlocked(h.reason)
	}
	if h.retry == nil || h.retry == p.waitingOn {
		return
	}
	p.waitingOn = h.retry
	c.broker.shared.Workers.Go(func() {
		if h.reason == storeIsFull {
			c.broker.emptyTrash()
		}
		select {
		case <-h.retry:
		case <-c.closed:
			return
		case <-c.broker.stopping:
			return
		}
		c.sending.Lock()
		if p.waitingOn == h.retry {
			p.waitingOn = nil
		}
		p.markDirty()
		c.sending.Unlock()
		c.pump()
	})
}

// noteBlocked counts a producer in, with its reason, or out.
func (c *Conn) noteBlocked(reason string) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if reason == "" {
		if c.blocked--; c.blocked == 0 {
			if c.blockedBy = ""; c.options.Unblocked != nil {
				c.out.do(c.options.Unblocked)
			}
		}
		return
	}
	if c.blocked++; c.blocked == 1 {
		if c.blockedBy = reason; c.options.Blocked != nil {
			c.out.do(func() { c.options.Blocked(reason) })
		}
	}
}

// batch returns the open batch. This and the two below need c.sending.
func (c *Conn) batch() *batch {
	if c.open == nil {
		c.open = c.broker.newBatch()
		c.open.unanswerable = 1
	}
	return c.open
}

// reply has the writer call f when the open batch is answered.
func (c *Conn) reply(f func()) {
	b := c.batch()
	b.answers = append(b.answers, answer{call: f})
}

// cut submits the open batch.
func (c *Conn) cut() {
	b := c.open
	if b == nil {
		return
	}
	c.open = nil
	c.out.mu.Lock()
	c.landing = append(c.landing, b)
	c.out.mu.Unlock()
	b.after = append(b.after, func() { c.answer(b) })
	b.submit()
}

// answerAfter keeps the open batch's answers back until another batch has landed too.
func (c *Conn) answerAfter(l *landing) {
	b := c.batch()
	c.out.mu.Lock()
	b.unanswerable++
	c.out.mu.Unlock()
	l.then(func() { c.answer(b) })
}

// answer notes that one of the things that a batch waits for has happened, and passes on the answers that are due.
func (c *Conn) answer(b *batch) {
	o := c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	b.unanswerable--
	for len(c.landing) > 0 && c.landing[0].unanswerable == 0 {
		b, c.landing[0], c.landing = c.landing[0], nil, c.landing[1:]
		if answers := b.answers; len(answers) > 0 {
			o.do(func() { deliverAnswers(answers) })
		}
		c.sendingBytes -= b.sendingBytes
		o.emptied.Broadcast()
	}
}

func deliverAnswers(answers []answer) {
	for i := range answers {
		a := &answers[i]
		if a.call != nil {
			a.call()
			continue
		}
		a.receipt.More = i+1 < len(answers) && answers[i+1].producer == a.producer
		a.done(a.receipt)
	}
}
