package amqp10

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

// maxCauseBytes bounds the words of a rejection that its dead letter keeps.
const maxCauseBytes = 1024

// delivered is a message that the client has not given an outcome.
type delivered struct {
	id       uint32
	outgoing *outgoingLink
	tag      session.Tag
}

// verdict is an outcome in the broker's terms.
type verdict struct {
	outcome session.Outcome
	cause   string
}

func (s *amqpSession) disposition(f wire.Frame) error {
	d := &s.got.disposition
	if err := s.reading.Read(f.Performative, d); err != nil || !d.Receiver { // a sender only settles what is answered
		return err
	}
	t, state, unknown := s.transactionIn(d.State)
	v, final, err := s.readOutcome(state)
	if err != nil || !final && !d.Settled {
		return err
	}
	last := d.First
	if d.Last.Set {
		last = d.Last.N
	}
	taken := s.take(d.First, last)
	defer clear(taken)
	switch {
	case len(taken) == 0: // as when a client settles after its transaction has ended
		return nil
	case unknown != nil:
		return unknown
	case t != nil:
		for i := 0; i < len(taken) && !d.Settled; i++ {
			t.unsettled = append(t.unsettled, pendingOutcome{taken[i], bytes.Clone(state)})
		}
		return settleIn(t.Tx, taken, v)
	case !d.Settled:
		return s.settleSecond(taken, v, &wire.Disposition{First: d.First, Last: d.Last, Settled: true, State: bytes.Clone(state)})
	}
	settle(taken, v)
	return nil
}

// readOutcome reads a delivery's state, and says whether that is an outcome. If not, the verdict is the default.
func (s *amqpSession) readOutcome(state wire.Value) (v verdict, final bool, err error) {
	switch kind, _ := state.Described(); kind {
	case wire.TypeAccepted:
		return verdict{outcome: session.Accepted}, true, nil
	case wire.TypeReleased:
		return verdict{outcome: s.released()}, true, nil
	case wire.TypeRejected:
		var r wire.Rejected
		var e wire.Error
		err = s.reading.Read(state, &r)
		if err == nil && r.Error != nil {
			err = s.reading.Read(r.Error, &e)
			v.cause = fmt.Sprintf("%.*s", maxCauseBytes, e.Error())
		}
		v.outcome = session.Rejected
		return v, true, err
	case wire.TypeModified:
		var m wire.Modified
		err = s.reading.Read(state, &m)
		v.outcome = s.released()
		if m.Failed {
			v.outcome = session.Failed
		}
		if m.UndeliverableHere {
			v.outcome |= session.Elsewhere
		}
		return v, true, err
	}
	return verdict{outcome: session.Failed}, false, nil
}

func (c *connection) released() session.Outcome {
	if c.jms {
		return session.Unseen
	}
	return session.Returned
}

// take removes a range of deliveries from the unsettled ones, and returns them in order. Its cost follows their
// number, however wide the range.
func (s *amqpSession) take(first, last uint32) []delivered {
	taken, span := s.taken[:0], last-first
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case int32(span) < 0:
	case int(span) < len(s.unsettled):
		for i := range span + 1 {
			if d, ok := s.unsettled[first+i]; ok {
				taken = append(taken, d)
			}
		}
	default:
		for id, d := range s.unsettled {
			if id-first <= span {
				taken = append(taken, d)
			}
		}
		slices.SortFunc(taken, func(a, b delivered) int { return cmp.Compare(a.id-first, b.id-first) })
	}
	for _, d := range taken {
		delete(s.unsettled, d.id)
	}
	s.taken = taken
	return taken
}

// tagRanges yields deliveries as ranges of one link's tags.
func tagRanges(list []delivered) iter.Seq2[*session.Session, session.Range] {
	return func(yield func(*session.Session, session.Range) bool) {
		for rest := list; len(rest) > 0; {
			first, n := rest[0], 1
			for n < len(rest) && rest[n].outgoing == first.outgoing && rest[n].tag == first.tag+session.Tag(n) {
				n++
			}
			if !yield(first.outgoing.deliveries, session.Range{First: first.tag, Last: rest[n-1].tag}) {
				return
			}
			rest = rest[n:]
		}
	}
}

func settle(list []delivered, v verdict) {
	for deliveries, r := range tagRanges(list) {
		deliveries.Settle(r, v.outcome, v.cause)
	}
}

func settleIn(tx *session.Tx, list []delivered, v verdict) error {
	for deliveries, r := range tagRanges(list) {
		if _, err := tx.Settle(deliveries, r, v.outcome); err != nil {
			return err
		}
	}
	return nil
}

// settleSecond serves a client that waits for the broker to settle. After that an accepted message must never come
// again, and only a commit waits for the disk.
func (s *amqpSession) settleSecond(list []delivered, v verdict, reply *wire.Disposition) error {
	s.conn.Flush()
	if v.outcome != session.Accepted {
		settle(list, v)
		s.conn.Flush()
		s.send(reply)
		return nil
	}
	tx := s.conn.Begin()
	err := settleIn(tx, list, v)
	tx.Commit(func(err error) {
		if err != nil {
			reply.State = failedOutcome
		}
		s.write(reply)
	})
	return err
}
