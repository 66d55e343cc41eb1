package amqp10

import (
	"strconv"

	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

var coordinator = wire.Encode(&wire.Coordinator{Capabilities: wire.Encode([]wire.Symbol{
	"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn",
})})

type transaction struct {
	*session.Tx
	id         wire.Value
	controller *incomingLink
	unsettled  []pendingOutcome // those that the client has left to the broker to settle
}

// pendingOutcome is a delivery, and the outcome that it gets at the commit.
type pendingOutcome struct {
	delivered
	outcome wire.Value
}

// control takes a message for the coordinator (section 4.2 and 4.3).
func (in *incomingLink) control(payload []byte) error {
	w := &in.got.message
	if err := in.reading.ReadMessage(payload, w, true); err != nil {
		return err
	}
	if in.arriving.settled {
		return wire.IllegalState.Errorf("a declare or a discharge must be sent unsettled, since it needs an answer")
	}
	section, _ := wire.Next(payload[w.BodyAt:])
	_, request := section.Described()
	if kind, _ := request.Described(); kind == wire.TypeDeclare {
		return in.declare(request)
	}
	return in.discharge(request)
}

func (in *incomingLink) declare(request wire.Value) error {
	var declare wire.Declare
	switch err := in.reading.Read(request, &declare); {
	case err != nil:
		return err
	case declare.GlobalID != nil:
		return wire.NotImplemented.Errorf("distributed transactions are not supported over AMQP 1.0: leave out the global-id")
	case len(in.transactions) == maxLinks:
		return wire.ResourceLimitExceeded.Errorf("a connection may have %d open transactions: discharge some", maxLinks)
	}
	in.lastTx++
	t := &transaction{Tx: in.conn.Begin(), id: wire.Encode(strconv.AppendUint(nil, in.lastTx, 10)), controller: in}
	in.transactions[t.id.Text()] = t
	delivery := in.arriving.id
	in.Out.Do(func() { in.settle(delivery, wire.Encode(&wire.Declared{TxID: t.id})) })
	return nil
}

func (in *incomingLink) discharge(request wire.Value) error {
	var discharge wire.Discharge
	if err := in.reading.Read(request, &discharge); err != nil {
		return err
	}
	t, err := in.transaction(discharge.TxID)
	if err != nil {
		return err
	}
	delete(in.transactions, t.id.Text())
	end, delivery := t.Commit, in.arriving.id
	if discharge.Fail {
		end = t.Rollback
	}
	in.conn.Flush() // it comes after the connection's earlier sends, and before its later ones
	end(func(err error) {
		outcome := wire.Accepted
		if err != nil {
			outcome = rejected(err)
		}
		t.settleRest(err == nil && !discharge.Fail)
		in.settle(delivery, outcome)
	})
	in.conn.Flush()
	return nil
}

// settleRest settles the deliveries that the client has not. It is for the writer.
func (t *transaction) settleRest(committed bool) {
	for _, d := range t.unsettled {
		state := d.outcome
		if !committed {
			state = failedOutcome
		}
		d.outgoing.write(&wire.Disposition{First: d.id, Settled: true, State: state})
	}
}

func (c *connection) transaction(id wire.Value) (*transaction, error) {
	name, _ := id.Bytes()
	if t := c.transactions[string(name)]; t != nil {
		return t, nil
	}
	return nil, wire.UnknownTransaction.Errorf("the transaction %.32q has not been declared on this connection, or has ended", name)
}

// transactionIn takes a delivery's state apart. Its transaction is nil if it has none.
func (c *connection) transactionIn(state wire.Value) (t *transaction, outcome wire.Value, err error) {
	if kind, _ := state.Described(); kind != wire.TypeTxState {
		return nil, state, nil
	}
	var txState wire.TxState
	if err := c.reading.Read(state, &txState); err != nil {
		return nil, nil, err
	}
	t, err = c.transaction(txState.TxID)
	return t, txState.Outcome, err
}

// failTransaction keeps the transaction of a delivery that was refused from committing without it.
func (in *incomingLink) failTransaction(cause error) {
	t, _, _ := in.transactionIn(in.arriving.state) // a state that cannot be read names none
	in.publisher(t).Fail(cause)
}
