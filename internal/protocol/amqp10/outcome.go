package amqp10

import (
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

// All of this file is for the writer.

func rejected(err error) wire.Value { return wire.Encode(&wire.Rejected{Error: toWire(err).Value()}) }

// answer is report outside a transaction, where a run of accepted deliveries takes one frame.
func (in *incomingLink) answer(r session.Receipt) {
	id := uint32(r.Token)
	accepted := r.Err == nil && r.Token&presettledBit == 0 && (r.Routed || r.Token&releasesBit == 0)
	if !accepted || id != in.first+in.held {
		in.writeHeld()
		in.first = id
	}
	if !accepted {
		in.report(r, nil)
		return
	}
	in.held++
	if !r.More {
		in.writeHeld()
	}
	in.count()
}

func (in *incomingLink) writeHeld() {
	if in.held > 0 {
		in.writeDisposition(in.first, in.first+in.held-1, wire.Accepted)
		in.held = 0
	}
}

// report tells the client what became of a message.
func (in *incomingLink) report(r session.Receipt, txID wire.Value) {
	outcome := wire.Accepted
	switch {
	case r.Token&presettledBit != 0:
		in.count()
		if r.Err != nil {
			in.fail(r.Err)
		}
		return
	case r.Err != nil:
		outcome = rejected(r.Err)
	case !r.Routed && r.Token&releasesBit != 0:
		outcome = wire.Released
	}
	if txID != nil {
		outcome = wire.Encode(&wire.TxState{TxID: txID, Outcome: outcome})
	}
	in.settle(uint32(r.Token), outcome)
}

func (in *incomingLink) settle(id uint32, state wire.Value) {
	in.writeDisposition(id, id, state)
	in.count()
}

func (in *incomingLink) writeDisposition(first, last uint32, state wire.Value) {
	in.put.disposition = wire.Disposition{Receiver: true, First: first, Last: wire.Some(last), Settled: !in.settlesLast, State: state}
	in.write(&in.put.disposition)
}

// count notes that a delivery is done with.
func (in *incomingLink) count() {
	in.answered++
	if in.limit.Load()-in.answered <= incomingCredit/2 {
		in.writeCredit()
	}
}

func (in *incomingLink) writeCredit() {
	in.limit.Store(in.answered + incomingCredit)
	in.writeLinkFlow(in.answered, incomingCredit, false)
}
