package broker_test

import (
	"testing"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
)

func TestSharedSubscription(t *testing.T) {
	onJournal(t, func(r *rig) {
		spec := session.ConsumerSpec{Subscription: "s", Shared: true, Global: true, Prefetch: 1}
		one, two := r.consumeWith("#t", spec), r.another().consumeWith("#t", spec)
		r.send("#t", "a b c")
		one.gets("a")
		two.gets("b")
		r.fails(errOf(r.tryConsume("#other", spec)), fault.InUse)
		r.fails(r.Unsubscribe("s", true), fault.InUse)
		r.fails(r.Unsubscribe("s", false), fault.NotFound)
		one.ackAll()
		one.gets("c")
		r.restart()

		stored, err := r.Subscription("s", true)
		r.ok(err)
		equal(r, "topic", stored.From[0], destination("#t"))
		equal(r, "shared", stored.Shared, true)
		spec.Shared = false
		r.fails(errOf(r.tryConsume("#t", spec)), fault.Mismatch)
		r.ok(r.Unsubscribe("s", true))
		r.stored(0)
	})
}

func TestVolatileSubscriptionEndsWithItsLastConsumer(t *testing.T) {
	once(t, func(r *rig) {
		spec := session.ConsumerSpec{Subscription: "s", Shared: true, Volatile: true}
		one, two := r.consumeWith("#t", spec), r.consumeWith("#t", spec)
		durable := r.consumeWith("#t", durably("s", ""))
		r.send("#t", "a b")
		durable.gets("a b")
		one.close()
		two.Grant(1)
		r.flush()
		two.gets("a")
		two.close()
		spec.Prefetch = session.Unlimited
		r.consumeWith("#t", spec).gets("")
	})
}

func TestHashIsAWildcardOnlyOnRequest(t *testing.T) {
	once(t, func(r *rig) {
		plain, wild := r.consumeAll("#a.#.z"), r.consumeWith("#a.#.z", session.ConsumerSpec{Hash: true, Prefetch: session.Unlimited})
		r.send("#a.b.c.z", "x")
		plain.gets("")
		wild.gets("x")
	})
}

func TestCountedGrantsAndPauses(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		c := r.consume("q", 0)
		r.send("q", "a b c")
		c.GrantUntil(1)
		c.GrantUntil(1)
		r.flush()
		c.gets("a")
		c.Pause(true)
		c.GrantUntil(5)
		unused := make(chan int, 1)
		c.Drain(func(n int) { unused <- n })
		r.flush()
		c.gets("")
		c.Pause(false)
		r.flush()
		c.gets("b c")
		equal(r, "unused", <-unused, 2)
		r.send("q", "d e")
		c.GrantUntil(4)
		r.flush()
		c.gets("")
		c.GrantUntil(6)
		r.flush()
		c.gets("d")
	})
}

func TestDeclinedMessageGoesElsewhere(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		c := r.consume("q", 1)
		r.send("q", "a b")
		c.gets("a")
		c.settle("a", session.Returned|session.Elsewhere)
		c.gets("b")
		c.ack("b")
		c.gets("")
		equal(r, "message", body(r.consumeAll("q").news()[0].Message), "a")
	})
}
