package session

import (
	"maps"

	"github.com/pabal-mq/pabal/internal/commit"
)

// Tx is one connection's hold on a transaction, and an ordered stream of sends into it. What it is asked to do
// happens in order, from the next Flush on, and the writer calls each done when the result is durable.
//
// A local Tx starts its next transaction as soon as Commit or Rollback has been called. It needs no closing.
type Tx struct {
	producer Producer
	xa       bool

	// An XA one never changes. A local one is nil until it is used, and Conn.sending guards it.
	branch *branch
}

// Begin returns a local transaction.
func (c *Conn) Begin() *Tx { return &Tx{producer: Producer{conn: c}} }

// current returns the transaction in progress. With end, a local Tx lets go of it.
func (t *Tx) current(end bool) *branch {
	if t.xa {
		return t.branch
	}
	c := t.producer.conn
	c.sending.Lock()
	defer c.sending.Unlock()
	if t.branch == nil {
		t.branch = c.hub.newBranch(nil)
		c.addBranch(t.branch, t)
	}
	br := t.branch
	if end {
		t.branch = nil
	}
	return br
}

// Send routes a message, which its queues get at the commit. If it fails, now or later, so does the commit.
func (t *Tx) Send(s Send) error {
	br := t.current(false)
	err := t.producer.send(s, br)
	if err != nil {
		br.fail(err)
	}
	return err
}

// Fail makes the commit fail, because something that the client meant to be part of the transaction is not.
func (t *Tx) Fail(cause error) { t.current(false).fail(cause) }

// Settle gives the deliveries of a range an outcome at the commit, and returns how many there were. They keep their
// credit until then. A rollback leaves them with their session, unacknowledged; if that has closed, they have Failed.
func (t *Tx) Settle(s *Session, r Range, o Outcome) (int, error) {
	return t.current(false).settle(s, r, o)
}

// Then has the writer call f when all that the Tx has been asked so far has been answered.
func (t *Tx) Then(f func()) { t.producer.Then(f) }

// Commit commits in one phase. If it fails with RolledBack, the transaction is undone.
func (t *Tx) Commit(done func(error)) { t.finish(t.current(true), (*branch).commit, done) }

// Rollback undoes the transaction, prepared or not.
func (t *Tx) Rollback(done func(error)) {
	br := t.current(true)
	br.fail(errRolledBack) // so that a send that waits for room does not hold this up
	t.finish(br, (*branch).rollback, done)
}

// finish runs an operation on a branch after the earlier sends, in a batch of its own.
func (t *Tx) finish(br *branch, operation func(*branch, *Conn) (commit.Hold, error), done func(error)) {
	c := t.producer.conn
	t.producer.step(func() commit.Hold {
		c.submit()
		h, err := br.run(c, operation)
		if !h.Holds() {
			c.reply(func() { done(err) })
			c.submit()
		}
		return h
	})
}

// enlist makes the connection's end a transaction's end too. It returns the Tx that the connection already has on
// it, or else t.
func (c *Conn) enlist(br *branch, t *Tx) *Tx {
	c.sending.Lock()
	defer c.sending.Unlock()
	if existing := c.branches[br]; existing != nil {
		return existing
	}
	c.addBranch(br, t)
	return t
}

// addBranch is enlist for a transaction that is new to the connection. It needs c.sending.
func (c *Conn) addBranch(br *branch, t *Tx) {
	if len(c.branches) >= c.sweepAt {
		maps.DeleteFunc(c.branches, func(old *branch, _ *Tx) bool { return old.over() })
		c.sweepAt = 2*len(c.branches) + branchSweep
	}
	c.branches[br] = t
	br.mu.Lock()
	defer br.mu.Unlock()
	br.conns++
}

// branchSweep is the fewest branches that a connection joins before it drops those that other connections have ended.
const branchSweep = 256
