package amqp091

import (
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

func (ch *channel) txSelect() error {
	if ch.confirming {
		return wire.PreconditionFailed.Errorf("cannot switch from confirm to tx mode")
	}
	ch.tx.CompareAndSwap(nil, ch.conn.Begin())
	return nil
}

// txEnd commits or rolls back, and replies when that is durable.
func (ch *channel) txEnd(end func(*session.Tx, func(error)), reply wire.Method) error {
	tx, cause := ch.tx.Load(), ch.handling
	if tx == nil {
		return wire.PreconditionFailed.Errorf("channel is not transactional")
	}
	end(tx, func(err error) {
		if err != nil {
			ch.fail(err, cause)
		} else {
			ch.write(reply)
		}
	})
	return nil
}

func (ch *channel) abandonTx() {
	if tx := ch.tx.Load(); tx != nil {
		tx.Rollback(func(error) {})
	}
}
