package bridge

import (
	"context"
	"errors"

	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

// dispatch is a message for the bridge's consumer.
type dispatch struct{ *wire.MessageDispatch }

func (d dispatch) size() int { return len(d.Message.Content) + len(d.Message.Properties) }

// The number of the one session, producer and consumer. Browsers count on from it.
const first = 1

func destinationOf(e End) wire.Destination {
	if e.Queue != "" {
		return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(e.Queue)}
	}
	return wire.Destination{Kind: wire.TypeTopic, Name: wire.NewText(withWildcard(e.Topic, "#", ">"))}
}

func (c *openWireClient) consumer(n int64) *wire.ConsumerInfo {
	return &wire.ConsumerInfo{
		ID:          wire.ConsumerID{Connection: c.id.Value, Session: first, Value: n},
		Destination: destinationOf(c.From), Selector: wire.OptionalText(c.From.Selector), Prefetch: int32(c.Window),
	}
}

func (c *openWireClient) consume() error {
	info := c.consumer(first)
	if c.From.Topic != "" {
		info.Subscription = wire.NewText(c.subscription())
	}
	c.consuming = true
	return c.call(info)
}

// acknowledge names each message, because ActiveMQ refuses a range of which one has expired meanwhile.
func (c *openWireClient) acknowledge(list []delivery, _ bool) error {
	for _, p := range list {
		d := p.(dispatch)
		c.put(&wire.MessageAck{
			Destination: d.Destination, Consumer: d.Consumer, Kind: wire.AckIndividual, First: d.Message.ID, Last: d.Message.ID, Count: 1,
		})
	}
	return c.fail(c.out.Flush())
}

// empty looks with a browser, since the protocol has no count.
func (c *openWireClient) empty() (bool, error) {
	c.browsers++
	info := c.consumer(first + c.browsers)
	info.Browser, info.Prefetch = true, 1
	if err := c.call(info); err != nil {
		return false, c.fail(err)
	}
	for {
		select {
		case d := <-c.browsed:
			if d.Consumer.Value == info.ID.Value {
				return d.Message.Kind == 0, c.fail(c.call(&wire.RemoveInfo{ID: &info.ID, LastDelivered: wire.NoneDelivered}))
			}
		case <-c.Done():
			return false, context.Cause(c)
		}
	}
}

func (c *openWireClient) producer() wire.ProducerID {
	return wire.ProducerID{Connection: c.id.Value, Session: first, Value: first}
}

func (c *openWireClient) produce() error {
	info := &wire.ProducerInfo{ID: c.producer()}
	if to := c.destination(); !hasWildcard(to.Queue + to.Topic) {
		info.Destination = destinationOf(to)
	}
	return c.call(info)
}

// keepsDestinations says that each message goes to the name from which it came, which matters under a wildcard.
func (c *openWireClient) keepsDestinations() bool { return c.destination().place() == c.From.place() }

// send uses a transaction, because ActiveMQ would otherwise sync its disk for each message.
func (c *openWireClient) send(batch []delivery) ([]delivery, error) {
	tx := wire.TransactionID{Kind: wire.TypeLocalTransactionID, Value: c.sent + 1, Connection: c.id}
	step := func(operation byte) wire.Command {
		return &wire.TransactionInfo{Connection: c.id, ID: tx, Operation: operation}
	}
	commands := []wire.Command{step(wire.TxBegin)}
	for _, p := range batch {
		commands = append(commands, c.resend(p.(dispatch).Message, tx))
	}
	err := c.call(commands...)
	if err == nil {
		err = c.call(step(wire.TxCommitOnePhase))
	} else {
		_ = c.fail(c.call(step(wire.TxRollback)))
	}
	if e, ok := errors.AsType[exception](err); ok {
		return batch, refusal{e.Error()}
	} else if err != nil {
		return batch, err
	}
	return nil, nil
}

// resend makes a message this client's. Applications see the id that it had, but the broker's audit sees a new one:
// it would drop a message that it has had before, or whose producer has since sent many more.
func (c *openWireClient) resend(m wire.Message, tx wire.TransactionID) *wire.Message {
	c.sent++
	m.ID = wire.MessageID{View: wire.NewText(m.ID.String()), Producer: c.producer(), Sequence: c.sent}
	m.Producer, m.Transaction = c.producer(), tx
	m.Redeliveries, m.BrokerIn, m.BrokerOut, m.FirstOfGroup = 0, 0, 0, false
	if !c.keepsDestinations() {
		m.Destination = destinationOf(c.destination())
	}
	return &m
}
