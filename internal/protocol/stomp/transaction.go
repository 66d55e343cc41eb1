package stomp

import (
	"strings"

	"github.com/pabal-mq/pabal/internal/session"
)

type transaction struct {
	*session.Tx
	settled []settled
}

type settled struct {
	subscription *subscription
	session.Range
}

func (c *connection) begin(f *frame) error {
	name, err := f.required("transaction")
	switch {
	case err != nil:
		return err
	case c.transactions[name] != nil:
		return refusef("the transaction %.100q has begun already", name)
	case len(c.transactions) == maxObjects:
		return refusef("a connection may have %d open transactions: commit or abort some", maxObjects)
	}
	c.transactions[strings.Clone(name)] = &transaction{Tx: c.conn.Begin()}
	return nil
}

// transactionOf returns the transaction that a frame names, or nil if it names none.
func (c *connection) transactionOf(f *frame) (*transaction, error) {
	name, named := f.Lookup("transaction")
	if t := c.transactions[name]; t != nil || !named {
		return t, nil
	}
	return nil, refusef("there is no transaction %.100q: BEGIN it first", name)
}

// take returns the transaction that a COMMIT or an ABORT ends.
func (c *connection) take(f *frame) (*transaction, error) {
	name, err := f.required("transaction")
	if err != nil {
		return nil, err
	}
	defer delete(c.transactions, name)
	return c.transactionOf(f)
}

func (c *connection) commit(f *frame) error {
	t, err := c.take(f)
	if err == nil {
		c.endTransaction(f, t.Commit)
		t.forget()
	}
	return err
}

// abort leaves what the transaction acknowledged with the client, unacknowledged, as both brokers do.
func (c *connection) abort(f *frame) error {
	t, err := c.take(f)
	if err == nil {
		c.endTransaction(f, t.Rollback)
	}
	return err
}

// endTransaction ends a transaction after the connection's earlier sends, and before its later ones.
func (c *connection) endTransaction(f *frame, end func(done func(error))) {
	c.conn.Flush()
	end(c.reply(f))
	c.conn.Flush()
}

func (t *transaction) settle(s *subscription, r session.Range, outcome session.Outcome) error {
	if s.server.ActiveMQ { // there a transaction may acknowledge more messages than the prefetch
		s.session.Seen(r)
	}
	t.settled = append(t.settled, settled{s, r})
	_, err := t.Settle(s.session, r, outcome)
	return err
}

func (t *transaction) forget() {
	for _, s := range t.settled {
		s.subscription.forget(s.Range)
	}
}
