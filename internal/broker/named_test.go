package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

func TestUnclaimedSharedSubscriptionIsRemoved(t *testing.T) {
	once(t, func(r *rig) {
		id := record.SubscriptionID{Name: "s", Volatile: true}
		r.ok(r.Subscribe(access.SubscriptionSpec{ID: id, Topics: destinations("#t"), Shared: true}))
		r.pass(time.Minute - time.Millisecond)
		r.ok(errOf(r.InspectSubscription(id)))
		r.pass(time.Millisecond)
		r.fails(errOf(r.InspectSubscription(id)), fault.NotFound)
	})
}

func TestSubscriptionCollectsBeforeItsConsumer(t *testing.T) {
	once(t, func(r *rig) {
		id, owner := record.SubscriptionID{Name: "s", Volatile: true}, r.another()
		r.ok(owner.Subscribe(access.SubscriptionSpec{ID: id, Topics: destinations("#t"), Selector: "n > 1", Temporary: true}))
		r.send("#t", "a,n=1 b,n=2 c,n=3")
		asItIs := session.ConsumerSpec{Existing: id, Selector: "n < 3", Prefetch: session.Unlimited}
		r.consumeWith("", asItIs).gets("b")
		r.fails(r.Destroy(destination("#t")), fault.Mismatch)
		equal(r, "subscriptions", len(r.Subscriptions("t")), 1)
		owner.close()
		equal(r, "subscriptions", len(r.Subscriptions("t")), 0)
	})
}

func TestClientIDSetLate(t *testing.T) {
	once(t, func(r *rig) {
		other := r.another()
		r.fails(other.SetClientID("first"), fault.InUse)
		r.ok(r.SetClientID(""))
		r.ok(other.SetClientID("first"))
		r.close()
		r.fails(r.another().SetClientID("first"), fault.InUse)
	})
}
