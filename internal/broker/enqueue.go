package broker

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// The functions here take a send from its producer into the connection's open batch. They need c.sending.

// routeAgain finds new queues for a send, one of whose queues has been deleted since it was routed. If there are none,
// it is refused: it would be confirmed otherwise, and its sender could not tell that from a message that was stored.
func (c *Conn) routeAgain(o *op) (err error) {
	lost := missed(o.targets)
	o.unrefer()
	if o.arrived != nil {
		o.targets, err = c.vhost.arrivalQueues(o.arrived.queues, o.arrived.lasting)
		return err
	}
	o.targets, err = c.findQueues(&o.Send)
	if err == nil && len(o.targets) == 0 && lost != nil {
		return fault.New(fault.NotFound, "queue '%s' in vhost '%s' was deleted before the message could be stored", lost.name, c.vhost.name)
	}
	return err
}

// addToBranch gives a send to its transaction, which fails with it.
func (c *Conn) addToBranch(o *op) (hold, error) {
	if slices.ContainsFunc(o.targets, (*Queue).isDeleted) {
		if err := c.routeAgain(o); err != nil {
			o.branch.fail(err)
			return hold{}, err
		}
	}
	return o.branch.add(c, o)
}

// enqueue admits a message to all its queues or, if one of them or a store holds it back, to none.
func (c *Conn) enqueue(o *op) (hold, error) {
	for !pin(o.targets) {
		if err := c.routeAgain(o); err != nil {
			return hold{}, err
		}
	}
	h, refusing, err := c.admitToAll(o)
	unpin(o.targets)
	if h.retry != nil {
		return h, nil
	}
	for _, q := range refusing {
		if q.Settings().Overflow == policy.RefuseDeadLetter {
			err = cmp.Or(err, c.deadLetterRefused(q, o))
		}
	}
	if len(refusing) > 0 && o.arrived == nil {
		err = cmp.Or(err, refusing[0].errFull())
	}
	if err != nil {
		return hold{}, err
	}
	if len(o.targets) == 0 {
		c.vhost.unroutable(o.Message)
	}
	if o.Producer != "" {
		c.rememberSend(o)
	}
	return hold{}, nil
}

// admitToAll is enqueue under the pins. It returns the queues that are at their limits, and refuse their copies.
func (c *Conn) admitToAll(o *op) (h hold, refusing []*Queue, failure error) {
	b, m := c.batch(), o.Message
	for _, q := range o.targets {
		if h := q.gate(len(m.Body), o.arrived != nil); h.retry != nil {
			return h, nil, nil
		}
	}
	if h := b.reserve(store.Store.Reserve, m, o.targets); h.retry != nil {
		return h, nil, nil
	}
	m.ID = c.broker.ids.take(1)
	for _, q := range o.targets {
		original, err := b.admitOnce(q, m, o.admission(q))
		switch {
		case errors.Is(err, queue.ErrFull):
			refusing = append(refusing, q)
		case err != nil:
			failure = errStopped // it is pinned, so it has not been deleted
		case original != nil:
			c.answerAfter(original)
		}
	}
	b.record(m)
	return hold{}, refusing, failure
}

// admission says how one of its queues is to take the op's message. A peer's has waited for room, and is not refused
// unless it is then dead-lettered.
func (o *op) admission(q *Queue) admission {
	if o.arrived == nil {
		return admission{fresh: true}
	}
	return admission{attempts: o.arrived.attempts, fresh: !o.arrived.queued, force: q.Settings().Overflow != policy.RefuseDeadLetter}
}

// deadLetterRefused dead-letters the copy that a queue has refused.
func (c *Conn) deadLetterRefused(q *Queue, o *op) error {
	d := queue.Departure{Message: o.Message, Reason: message.OverLimit, Target: q.Settings().DeadLetterTarget(nil)}
	successors, err := pinSuccessors(&d, func(d *queue.Departure) ([]successor, error) { return q.deadLetter(d, &c.router) })
	if err != nil {
		return err
	}
	defer unpinSuccessors(successors)
	if err := c.batch().forward(successors[0]); err != nil {
		return err
	}
	if o.arrived != nil { // a client's copy was never accepted
		q.Drop(o.Message, queue.FateDeadLettered)
	}
	return nil
}
