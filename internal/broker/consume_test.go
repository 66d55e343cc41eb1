package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost"
)

// many is more than two pages of a queue.
const many = 2500

func TestPrefetchAndAcknowledgement(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a b c d e")
		c := r.consume("q", 2)
		c.gets("a b")
		r.counts("q", 3, 2)
		c.ack("b")
		c.gets("c")
		equal(r, "a second acknowledgement", c.session.Settle(c.tag("b"), session.Accepted, ""), 0)
		c.SetPrefetch(session.Unlimited)
		r.send("q", "f")
		c.gets("d e f")
		c.ackAll()
		r.counts("q", 0, 0)
		r.stored(0)
	})
}

func TestRequeueKeepsThePlace(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a b c d")
		c := r.consume("q", 3)
		c.gets("a b c")
		c.Cancel()
		c.settle("c", session.Failed)
		c.settle("a", session.Returned)
		c.settle("b", session.Unseen)
		r.consumeAll("q").gets("a* b c*1 d")
	})
}

func TestLostConsumerIsBlamedOnlyForWhatItSaw(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a b c d")
		lost := r.another()
		c := lost.consumeAll("q")
		c.session.Seen(c.tag("c"))
		next := r.consumeAll("q")
		lost.close()
		next.gets("a*1 b* c*1 d*")
		next.session.CloseAfter(next.tag("b").Last)
		r.holds("q", "a*2 b*1 c*1 d*")
	})
}

func TestOrderHoldsForPersistentAndTransientMixed(t *testing.T) {
	for _, budget := range []int64{0, pagedOut, 100 << 10} {
		rig{memoryBytes: budget}.run(t, func(r *rig) {
			var words []string
			for i := range many {
				words = append(words, fmt.Sprintf("m%d,persistent=%v", i, i%3 == 0))
			}
			r.send("q", strings.Join(words, " "))
			r.holds("q", series("m%d", 0, many-1))
			r.consumeWith("q", session.ConsumerSpec{AutoAck: true, Prefetch: session.Unlimited}).gets(series("m%d", 0, many-1))
			r.stored(0)
		})
	}
}

func TestConsumersTakeTurns(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		low := r.consumeWith("q", session.ConsumerSpec{Prefetch: session.Unlimited, Priority: -1})
		one, two := r.consume("q", 2), r.consume("q", 2)
		r.send("q", "a b c d e")
		equal(r, "deliveries", [2]int{len(one.all), len(two.all)}, [2]int{2, 2})
		equal(r, "first deliveries", body(one.all[0].Message)+body(two.all[0].Message), "ab")
		low.gets("e")
	})
}

func TestSessionPrefetchIsShared(t *testing.T) {
	once(t, func(r *rig) {
		c := r.consumeAll("x y")
		c.session.SetPrefetch(1)
		r.send("x", "a b")
		r.send("y", "c d")
		for range 4 {
			r.counts("x", r.stats("x").Ready, 1-r.stats("y").Unacknowledged)
			c.ackAll()
		}
		got := c.news()
		equal(r, "deliveries", len(got), 4)
		equal(r, "the second queue waits for all of the first", got[1].Queue == got[0].Queue, false)
	})
}

func TestGetAndPull(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		var got []string
		s := r.NewSession(session.SessionOptions{})
		get := func() {
			r.ok(s.Get("q", true, 0, func(d *session.Delivery, left int64) {
				if d == nil {
					got = append(got, "none")
				} else {
					got = append(got, fmt.Sprint(show(*d), left))
				}
			}))
			synctest.Wait()
		}
		r.collect(r.producer, "q", "a b")
		get()
		get()
		get()
		equal(r, "fetched", strings.Join(got, " "), "a1 b0 none")

		r.answered("a b")
		r.send("q", series("m%d", 1, many)+" x,n=1 y,n=1 z,n=1")
		c := r.consumeWith("q", session.ConsumerSpec{Selector: "n = 1"})
		for _, pull := range []struct {
			gets   string
			unused int
		}{{"x y", 0}, {"z", 1}, {"", 2}} {
			unused := -1
			c.Grant(2)
			c.Drain(func(n int) { unused = n })
			synctest.Wait()
			c.gets(pull.gets)
			equal(r, "unused", unused, pull.unused)
		}
	})
}

func TestClientThatDoesNotReadHoldsLittle(t *testing.T) {
	once(t, func(r *rig) {
		slow := r.another()
		slow.stalled = make(chan struct{})
		defer close(slow.stalled)
		slow.consumeWith("q", session.ConsumerSpec{AutoAck: true, Prefetch: session.Unlimited})
		r.send("q", series("m%d,pad=65536", 1, 100))
		before := r.stats("q")
		equal(r, "most are still ready", before.Ready >= 90, true)
		slow.Close()
		r.holds("q", series("m%d", int(before.Acknowledged)+1, 100))
	})
}

func TestSelectorsFindMatchesAtAnyDepth(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", series("m%d", 1, many)+" a,n=1 b,n=2 c,n=1")
		one, two := r.selecting("q", "n = 1"), r.selecting("q", "n = 2")
		one.gets("a c")
		two.gets("b")
		r.send("q", "d,n=2 e")
		two.gets("d")
		one.ack("a")
		one.settle("c", session.Returned)
		one.gets("c*")
		two.close()
		r.consumeAll("q").gets(series("m%d", 1, many) + " b*1 d* e")
		r.fails(errOf(r.tryConsume("q", session.ConsumerSpec{Selector: "n ="})), fault.InvalidSelector)
	})
}

func TestBrowserChangesNothing(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a,n=1 "+series("m%d", 1, many)+" b,n=1 c,n=1")
		b := r.consumeWith("q", session.ConsumerSpec{Browse: true, Selector: "n = 1", Prefetch: 2})
		b.gets("a b")
		r.send("q", "later,n=1")
		b.ackAll()
		b.gets("c")
		equal(r, "ended", b.ended, true)
		r.counts("q", many+4, 0)
	})
}

func TestGroupsStickAndFailOver(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		one := r.consume("q", 2)
		r.send("q", "a,group=g b,group=g "+series("g%d,group=g", 1, many))
		got := one.gets("a b")
		equal(r, "first of the group", [2]bool{got[0].FirstOfGroup, got[1].FirstOfGroup}, [2]bool{true, false})
		two := r.consumeAll("q")
		r.send("q", "x,group=h y")
		two.gets("x y")

		one.Cancel()
		one.ack("a")
		two.gets("")
		one.close()
		got = two.gets("b*1 " + series("g%d", 1, many))
		equal(r, "first of the group", got[0].FirstOfGroup, true)
	})
}

func TestEndedGroupMayMove(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		one := r.consume("q", 2)
		r.send("q", "a,group=g b,group=g,last c,group=g")
		one.gets("a b")
		r.consumeAll("q").gets("c")
	})
}

func TestOneActiveConsumer(t *testing.T) {
	for settings, spec := range map[string]session.ConsumerSpec{
		"single_active_consumer=true": {Prefetch: 2}, "": {Prefetch: 2, Exclusive: true},
	} {
		atAnyDepth(t, func(r *rig) {
			r.declare("q", settings)
			one, two, three := r.consumeWith("q", spec), r.consumeWith("q", spec), r.consumeWith("q", spec)
			r.send("q", "a b c")
			one.gets("a b")
			two.gets("")
			one.close()
			two.gets("a*1 b*")
			three.gets("")
		})
	}
}

func TestSoleConsumerAndMaxConsumers(t *testing.T) {
	once(t, func(r *rig) {
		sole := r.consumeWith("q", session.ConsumerSpec{Sole: true})
		r.fails(errOf(r.tryConsume("q", session.ConsumerSpec{})), fault.Refused)
		sole.close()
		r.consumeAll("q")
		r.fails(errOf(r.tryConsume("q", session.ConsumerSpec{Sole: true})), fault.Refused)
		r.policy("q", "max_consumers=1")
		r.fails(errOf(r.tryConsume("q", session.ConsumerSpec{})), fault.InUse)
	})
}

func TestWildcardConsumerFindsLaterQueues(t *testing.T) {
	once(t, func(r *rig) {
		r.send("orders.eu", "a")
		c := r.consume("orders.*", 2)
		r.send("other", "x")
		r.send("orders.us", "b c")
		equal(r, "from", c.gets("a b")[1].From(), destination("orders.us"))
		r.ok(errOf(r.DeleteQueue("orders.eu", vhost.Conditions{})))
		c.ack("a")
		c.gets("c")
		equal(r, "ended", c.ended, false)
	})
}

func TestMaxPendingAndResumeFactor(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "max_pending=4 resume_factor=0.5")
		r.send("q", "a b c d e f g")
		c := r.consumeAll("q")
		c.gets("a b c d")
		c.ack("a")
		c.gets("")
		c.ack("b")
		c.gets("e f")
	})
}

func TestConsumerTimeout(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("quick", "consumer_timeout=1m")
		r.policy("patient", "consumer_timeout=unlimited")
		consumers := map[string]*consumer{}
		for _, name := range []string{"q", "quick", "patient", "tx"} {
			r.send(name, "a")
			consumers[name] = r.consumeWith(name, session.ConsumerSpec{Prefetch: 1, Timeout: 30 * time.Minute})
		}
		consumers["tx"].ackIn(r.Begin(), "a")
		r.pass(time.Minute)
		r.holds("quick", "a*1")
		r.pass(29*time.Minute - time.Millisecond)
		r.counts("q", 0, 1)
		r.pass(time.Millisecond)
		r.fails(consumers["q"].timedOut, fault.TimedOut)
		r.holds("q", "a*1")
		r.pass(24 * time.Hour)
		r.counts("patient", 0, 1)
		r.counts("tx", 0, 1)
	})
}

func TestConsumersOfAConnectionAreBounded(t *testing.T) {
	once(t, func(r *rig) {
		r.declare("q", "")
		spec, s := session.ConsumerSpec{From: destinations("q")}, r.NewSession(session.SessionOptions{})
		for range 1 << 16 {
			r.ok(errOf(s.Consume(spec)))
		}
		other := r.NewSession(session.SessionOptions{})
		r.fails(errOf(other.Consume(spec)), fault.Full)
		s.Close()
		r.ok(errOf(other.Consume(spec)))
	})
}
