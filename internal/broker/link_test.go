package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
)

// unheard is the wire of a link whose outbox has no writer.
type unheard struct{ broker.Wire }

func TestOldNewsFromAPeerEndsNoSubscription(t *testing.T) {
	once(t, func(r *rig) {
		l, err := r.broker.Link(broker.NewOutbox(), broker.LinkOptions{VHost: define.DefaultVHost, Peer: "other", Wire: unheard{}})
		r.ok(err)
		defer l.Close()
		id, before := broker.SubscriptionID{ClientID: "first", Name: "all"}, message.Now()
		r.pass(time.Second)
		r.ok(r.Subscribe(broker.SubscriptionSpec{ID: id, Topics: []message.Destination{{Name: "orders", Topic: true}}}))
		info, err := r.InspectSubscription(id)
		r.ok(err)
		hear := func(endedAt message.Time) error {
			r.ok(l.Learn([]broker.Interest{{Name: info.Name, Removed: true, ChosenAt: endedAt}}, false))
			return errOf(r.InspectSubscription(id))
		}
		r.ok(hear(0)) // an administrator's delete
		r.ok(hear(before))
		r.fails(hear(message.Now()), fault.NotFound)
	})
}
