package stomp

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/protocol/stomp/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

// pending is a delivery that the client has not acknowledged.
type pending struct {
	tag       session.Tag
	messageID string // if an ACK will name it by that, and it is not the ack id
}

// appendAckID appends what identifies a delivery: its subscription's number, and its tag.
func (s *subscription) appendAckID(dst []byte, tag session.Tag) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, s.number, 10), '-'), uint64(tag), 10)
}

// find returns the delivery that an ACK or a NACK names.
func (c *connection) find(f *frame) (*subscription, session.Tag) {
	id := f.Get("id", "message-id")
	if c.version < wire.V12 {
		id = f.Get("message-id", "id")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.acksByMessageID() {
		named, scoped := f.Lookup("subscription")
		for _, s := range c.unsettled {
			if scoped && s.id != named {
				continue
			}
			if i := slices.IndexFunc(s.pending, func(p pending) bool { return p.messageID == id }); i >= 0 {
				return s, s.pending[i].tag
			}
		}
		return nil, 0
	}
	before, after, _ := strings.Cut(id, "-")
	number, _ := strconv.ParseUint(before, 10, 64)
	tag, _ := strconv.ParseUint(after, 10, 64)
	return c.unsettled[number], session.Tag(tag)
}

// acksByMessageID says whether an ACK names a message by its sender's id. Before STOMP 1.2 it quotes the header
// message-id, which on RabbitMQ identifies the delivery.
func (c *connection) acksByMessageID() bool { return c.server.ActiveMQ && c.version < wire.V12 }

// forget drops deliveries that have been settled, and with its last one a subscription that has been cancelled.
func (s *subscription) forget(r session.Range) {
	s.mu.Lock()
	index := func(tag session.Tag) int {
		return sort.Search(len(s.pending), func(i int) bool { return s.pending[i].tag >= tag })
	}
	if from, to := index(r.First), index(r.Last+1); from == 0 {
		s.pending = s.pending[to:]
	} else {
		s.pending = slices.Delete(s.pending, from, to)
	}
	spent := s.cancelled && len(s.pending) == 0
	if spent {
		delete(s.unsettled, s.number)
	}
	s.mu.Unlock()
	if spent {
		s.session.Close()
	}
}

func (c *connection) nack(f *frame) error {
	requeue, err := f.flag(!c.server.ActiveMQ, "requeue")
	switch {
	case err != nil:
		return err
	case requeue:
		return c.settle(f, session.Failed)
	}
	return c.settle(f, session.Rejected)
}

func (c *connection) settle(f *frame, outcome session.Outcome) error {
	t, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	s, tag := c.find(f)
	if s == nil || !s.session.Holds(tag) {
		return refusef("%s names no message that awaits one: quote the message's %s header, once, "+
			"and subscribe with ack:client or ack:client-individual", f.command, c.ackHeader())
	}
	r := session.Range{First: tag, Last: tag}
	if s.mode == cumulative {
		r.First = 0
	}
	_, receipt := f.Lookup("receipt")
	switch {
	case t != nil:
		return c.confirm(f, t.settle(s, r, outcome))
	case receipt && outcome == session.Accepted: // only a commit waits for the disk
		t = &transaction{Tx: c.conn.Begin()}
		if err := t.settle(s, r, outcome); err != nil {
			return err
		}
		c.endTransaction(f, t.Commit)
		t.forget()
		return nil
	}
	s.session.Settle(r, outcome, "")
	s.forget(r)
	return c.confirm(f, nil)
}

func (c *connection) ackHeader() string {
	if c.version < wire.V12 {
		return "message-id"
	}
	return "ack"
}
