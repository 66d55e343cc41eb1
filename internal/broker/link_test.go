package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/mesh"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// unheard is the wire of a link whose outbox has no writer.
type unheard struct{ mesh.Wire }

func TestOldNewsFromAPeerEndsNoSubscription(t *testing.T) {
	once(t, func(r *rig) {
		l, err := r.broker.Mesh.Link(session.NewOutbox(), mesh.LinkOptions{VHost: define.DefaultVHost, Peer: "other", Wire: unheard{}})
		r.ok(err)
		defer l.Close()
		id, before := record.SubscriptionID{ClientID: "first", Name: "all"}, message.Now()
		r.pass(time.Second)
		r.ok(r.Subscribe(access.SubscriptionSpec{ID: id, Topics: []message.Destination{{Name: "orders", Topic: true}}}))
		info, err := r.InspectSubscription(id)
		r.ok(err)
		hear := func(endedAt message.Time) error {
			r.ok(l.Learn([]mesh.Advert{{Name: info.Name, Removed: true, ChosenAt: endedAt}}, false))
			return errOf(r.InspectSubscription(id))
		}
		r.ok(hear(0)) // an administrator's delete
		r.ok(hear(before))
		r.fails(hear(message.Now()), fault.NotFound)
	})
}
