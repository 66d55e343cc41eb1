package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/manage"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// getsAfter checks that some deliveries come after exactly so long.
func (k *consumer) getsAfter(d time.Duration, want string) {
	k.client.r.t.Helper()
	k.client.r.pass(d - time.Millisecond)
	k.gets("")
	k.client.r.pass(time.Millisecond)
	k.gets(want)
}

// history shows the deaths of a message, the newest first.
func history(d session.Delivery) string {
	var words []string
	for _, death := range d.Message.Extras().Deaths {
		words = append(words, fmt.Sprintf("%s:%v:%d", death.Queue, death.Reason, death.Count))
	}
	return strings.Join(words, " ")
}

func TestRetryBacksOffUntilTheLimit(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "redelivery_delay=1s redelivery_multiplier=3 redelivery_max_delay=5s delivery_limit=4 "+
			"dead_letter_queue=DLQ.{queue}")
		r.send("q", "a b")
		c := r.consume("q", 1)
		c.settle("a", session.Failed)
		c.ack("b")
		c.gets("a b")
		equal(r, "retrying", r.stats("q").Retrying, 1)
		for i, delay := range []time.Duration{time.Second, 3 * time.Second, 5 * time.Second} {
			c.getsAfter(delay, fmt.Sprintf("a*%d", i+1))
			c.settle("a", session.Failed)
		}
		equal(r, "deaths", history(r.holds("DLQ.q", "a")[0]), "q:delivery_limit:1")
		equal(r, "exhausted", r.stats("q").Exhausted, 1)
		r.stored(1)
	})
}

func TestRetryJitterSpreadsTheDelays(t *testing.T) {
	once(t, func(r *rig) {
		r.policy("q", "redelivery_delay=10s redelivery_jitter=0.5")
		r.send("q", series("m%d", 1, 100))
		r.consumeAll("q").session.Settle(everything, session.Failed, "")
		r.flush()
		r.pass(5*time.Second - time.Millisecond)
		equal(r, "retrying", r.stats("q").Retrying, 100)
		r.pass(5 * time.Second)
		equal(r, "some are back, but not all", r.stats("q").Retrying%100 > 0, true)
		r.pass(5*time.Second + time.Millisecond)
		equal(r, "retrying", r.stats("q").Retrying, 0)
	})
}

func TestRetryHoldsUpOnlyItsGroup(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "redelivery_delay=1s")
		r.send("q", "a,group=g b,group=g c,group=h")
		c := r.consume("q", 1)
		c.settle("a", session.Failed)
		c.SetPrefetch(session.Unlimited)
		r.flush()
		c.gets("a c")
		c.getsAfter(time.Second, "a*1 b")
	})
}

func TestRetriesBeyondMemoryWaitInTheStore(t *testing.T) {
	const count = 100_010
	once(t, func(r *rig) {
		r.policy("q", "redelivery_delay=1m")
		c := r.consumeAll("q")
		r.send("q", strings.Repeat("m ", count))
		c.news()
		c.session.Settle(everything, session.Failed, "")
		r.flush()
		equal(r, "scheduled", r.stats("q").Scheduled, 10)
		c.getsAfter(time.Minute, strings.Repeat(" m*1", count)[1:])
	})
}

func TestDeadLetterRecordsWhereAndWhy(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "dead_letter_queue=dead")
		sent := message.Now()
		r.send("q", "a,ttl=1h")
		r.pass(time.Second)
		r.consumeAll("q").settle("a", session.Rejected)
		r.restart()
		r.pass(2 * time.Hour)
		equal(r, "the death", r.holds("dead", "a")[0].Message.Extra.Deaths[0], message.Death{
			Queue: "q", Reason: message.Rejected, Cause: "because", Count: 1, Time: sent.Add(time.Second), First: true,
			RoutingKey: "q", Arrived: sent, Expires: sent.Add(time.Hour), Persistent: !r.transient,
		})
		r.stored(1)

		spec := access.QueueSpec{Name: "dead", Arguments: map[string]string{"x-max-length": "5"}}
		r.ok(errOf(r.DeclareQueue(spec)))
		spec.Arguments = nil
		r.fails(errOf(r.DeclareQueue(spec)), fault.Mismatch)
	})
}

func TestRetryLoopThroughAnExchange(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "dead_letter_exchange=amq.direct dead_letter_routing_key=later")
		r.declare("wait", "ttl=1s dead_letter_exchange= dead_letter_routing_key=q")
		r.ok(r.Bind(define.Binding{Exchange: "amq.direct", Queue: "wait", Key: "later"}))
		r.send("q", "a")
		c := r.consumeAll("q")
		for range 3 {
			c.news()
			c.settle("a", session.Rejected)
			c.getsAfter(time.Second, "a")
		}
		equal(r, "deaths", history(c.all[3]), "wait:expired:3 q:rejected:3")
	})
}

func TestDeadLetterWithNowhereToGo(t *testing.T) {
	for settings, deaths := range map[string]string{
		"dead_letter_exchange=missing":    "q:expired:1",
		"dead_letter_exchange=amq.fanout": "q:expired:1",
		"dead_letter_exchange=":           "q:expired:1",
		"dead_letter_queue=q":             "q:expired:1",
		"dead_letter_queue=back":          "back:expired:1 q:expired:1",
		"dead_letter_queue=DLQ.{queue}":   "DLQ.q:expired:1 q:expired:1",
	} {
		once(t, func(r *rig) {
			r.policy(">", "ttl=1s "+settings)
			r.policy("back", "dead_letter_queue=q")
			r.send("q", "a")
			r.pass(time.Hour)
			equal(r, settings, history(r.holds(record.UnroutedQueue, "a")[0]), deaths)
			r.fails(errOf(r.InspectExchange("missing")), fault.NotFound)
			r.stored(1)
		})
	}
}

func TestTimeToLive(t *testing.T) {
	for settings, want := range map[string][4]string{ // what is left after 10, 20, 30 and 40 seconds
		"":                {"none long", "none long", "none", "none"},
		"ttl=20s":         {"none long", "", "", ""},
		"default_ttl=20s": {"none long", "long", "", ""},
		"forced_ttl=40s":  {"none short long", "none short long", "none short long", ""},
	} {
		atAnyDepth(t, func(r *rig) {
			r.declare("q", settings)
			r.send("q", "none short,ttl=10s long,ttl=30s")
			for _, left := range want {
				r.pass(10 * time.Second)
				r.counts("q", int64(len(strings.Fields(left))), 0)
				r.holds("q", left)
			}
		})
	}
}

func TestExpiryIsOnTimeAnywhereInTheQueue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "expiry_queue=expired dead_letter_queue=dead")
		r.send("q", series("m%d", 1, many)+" "+series("x%d,ttl=1m", 1, many)+" last")
		r.pass(time.Minute - time.Millisecond)
		r.counts("q", 2*many+1, 0)
		r.pass(time.Second)
		r.holds("expired", series("x%d", 1, many))
		r.consumeAll("q").gets(series("m%d", 1, many) + " last")
		equal(r, "expired", r.stats("q").Expired, many)
		r.missing("dead")
	})
}

func TestOnExpiry(t *testing.T) {
	for action, want := range map[string]string{"redirect": "a b", "redirect-persistent": "a", "delete": ""} {
		atAnyDepth(t, func(r *rig) {
			r.policy("q", "ttl=1s dead_letter_queue=dead on_expiry="+action)
			r.send("q", "a,persistent=true b,persistent=false")
			r.pass(time.Second)
			r.holds("dead", want)
			equal(r, "expired", r.stats("q").Expired, 2)
		})
	}
}

func TestExpiryWhileOutOrRetrying(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "ttl=10s redelivery_delay=1h dead_letter_queue=dead")
		r.send("q", "retrying out")
		c := r.consumeAll("q")
		c.settle("retrying", session.Failed)
		r.pass(10 * time.Second)
		r.holds("dead", "retrying")
		c.settle("out", session.Returned)
		r.holds("dead", "retrying out")
	})
}

func TestZeroTimeToLiveIsNowOrNever(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "ttl=0s")
		c := r.consume("q", 1)
		r.send("q", "a b")
		r.pass(time.Second)
		c.ackAll()
		c.gets("a")
		r.counts("q", 0, 0)
	})
}

func TestPriorityAtAnyDepth(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "max_priority=5")
		r.send("q", series("l%d,priority=1", 1, many)+" none a,priority=9 "+series("h%d,priority=5", 1, many))
		want := "a " + series("h%d", 1, many) + " " + series("l%d", 1, many) + " none"
		r.holds("q", want)
		r.consumeAll("q").gets(want)

		r.send("plain", "a b,priority=9")
		r.holds("plain", "a b")
	})
}

func TestScheduling(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		c := r.consumeWith("q", session.ConsumerSpec{AutoAck: true, Prefetch: session.Unlimited})
		r.send("q", series("m%d,delay=2s", 1, many)+" soon,delay=1s,ttl=10ms past,delay=-1s")
		c.gets("past")
		equal(r, "scheduled", r.stats("q").Scheduled, many+1)
		c.getsAfter(time.Second, "soon")
		c.getsAfter(time.Second, series("m%d", 1, many))

		r.send("q", "again,delay=1s,period=10s,repeat=2")
		c.getsAfter(time.Second, "again")
		c.getsAfter(10*time.Second, "again")
		c.getsAfter(10*time.Second, "again")
		r.stored(0)

		r.send("q", "cron,cron=*/5_*_*_*_*")
		c.getsAfter(5*time.Minute-23*time.Second, "cron")
		c.getsAfter(5*time.Minute, "cron")
		r.ok(errOf(r.PurgeQueue("q")))
		r.stored(0)

		for _, wrong := range []string{"a,cron=often", "a,cron=0_0_30_2_*", "a,period=0s,repeat=-1", "a,period=-1s"} {
			r.fails(r.producer.Send(r.newSend("q", wrong)), fault.Invalid)
		}
	})
}

func TestDelayedMessageIsRoutedWhenDue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		for _, name := range []string{"x", "deleted"} {
			r.ok(r.DeclareExchange(define.Exchange{Name: name, Kind: route.Fanout, Delayed: true, Transient: true}))
		}
		r.send("#t", "a,delay=1s b,delay=1s,exchange=x c,delay=1s,exchange=deleted")
		r.ok(r.DeleteExchange("deleted", vhost.Conditions{}))
		subscriber, c := r.consumeAll("#t"), r.consumeAll("q")
		r.ok(r.Bind(define.Binding{Exchange: "x", Queue: "q"}))
		subscriber.getsAfter(time.Second, "a")
		c.gets("b")
		r.holds(record.UnroutedQueue, "c")
	})
}

func TestLimits(t *testing.T) {
	for _, test := range []struct {
		settings, receipts, left, dead string
		refused, overflowed            int64
	}{
		{"max_messages=2", "a bb c! d!", "a bb", "", 2, 0},
		{"max_bytes=2", "a bb! c d!", "a c", "", 2, 0},
		{"max_messages=2 overflow=refuse-dead-letter", "a bb c! d!", "a bb", "c d", 2, 0},
		{"max_messages=3 overflow=drop-oldest", "a bb c d", "bb c d", "a", 0, 1},
		{"max_bytes=3 overflow=drop-oldest", "a bb c d", "c d", "a bb", 0, 2},
		{"max_messages=2 overflow=block", "a bb", "a bb", "", 0, 0},
	} {
		atAnyDepth(t, func(r *rig) {
			r.declare("q", "dead_letter_queue=dead "+test.settings)
			r.offer("q", "a bb c d")
			r.answered(test.receipts)
			r.holds("q", test.left)
			r.holds("dead", test.dead)
			s := r.stats("q")
			equal(r, "refused and overflowed", [2]int64{s.Refused, s.Overflowed}, [2]int64{test.refused, test.overflowed})
		})
	}
}

func TestFullQueueHoldsOnlyItsProducers(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "max_messages=1 overflow=block")
		r.offer("q", "a b c")
		r.answered("a")
		equal(r, "blocked", r.blocked, "queue 'q' is at its limit")
		r.sendThrough(r.NewProducer(), "other", "x")
		r.consume("q", 1).gets("a")
		r.answered("b")
		r.policy("q", "max_messages=5")
		r.answered("c")
		equal(r, "blocked", r.blocked, "")
	})
}

func TestFullQueueRefusesOnlyItsCopy(t *testing.T) {
	once(t, func(r *rig) {
		r.declare("Consumer.A.VirtualTopic.t", "max_messages=0")
		r.declare("Consumer.B.VirtualTopic.t", "")
		r.offer("#VirtualTopic.t", "a")
		r.answered("a!")
		r.holds("Consumer.B.VirtualTopic.t", "a")
	})
}

func TestPolicyChangesALiveQueue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", series("m%d", 1, 2*many))
		r.policy("q", "max_messages=2 overflow=drop-oldest")
		r.holds("q", series("m%d", 2*many-1, 2*many))
		r.consumeAll("q").ackAll()
		r.stored(0)
	})
}

func TestPrecedence(t *testing.T) {
	once(t, func(r *rig) {
		r.policy("orders.>", "max_messages=10 delivery_limit=3 dead_letter_queue=general")
		r.policy("orders.eu", "dead_letter_queue=specific")
		c := r.connect(session.ConnOptions{Defaults: layer("delivery_limit=7 max_priority=9 ttl=1h")})
		c.declare("orders.eu", "max_messages=20 ttl=2h")
		r.send("orders.eu", "a")
		r.restart()
		want := policy.Defaults()
		want.MaxMessages, want.DeliveryLimit, want.DeadLetterQueue = 10, 3, "specific"
		want.MaxPriority, want.TTL = 9, 2*time.Hour
		equal(r, "settings", r.holds("orders.eu", "a")[0].Queue.Settings().Settings, want)
	})
}

func TestADelayedExchangeHoldsDeadLettersToo(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.ok(r.DeclareExchange(define.Exchange{Name: "later", Kind: route.Direct, Delayed: true, Transient: true}))
		for _, name := range []string{"q", "unbound"} {
			r.declare(name, "dead_letter_exchange=later")
			r.send(name, "a,x-delay=5000")
		}
		r.ok(r.Bind(define.Binding{Exchange: "later", Queue: "q", Key: "q"}))
		k := r.consume("q", 1)
		k.gets("a")
		k.settle("a", session.Rejected)
		r.counted(1)(r.admin().Bury(always, "unbound", message.Rejected, manage.Job{}))
		r.pass(4 * time.Second)
		k.gets("")
		r.pass(time.Second)
		k.gets("a")
		r.holds(record.UnroutedQueue, "a")
	})
}

func TestDuplicateWindow(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "duplicate_key=id duplicate_window=2")
		r.send("q", "a,id=1 b,id=1 plain plain c,id=2 d,id=3 e,id=2 f,id=1")
		r.holds("q", "a plain plain c d f")
		equal(r, "duplicates", r.stats("q").Duplicates, 2)
	})
}

func TestUnusedQueueIsRemoved(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "remove_unused_after=1m")
		c := r.consume("q", 0)
		r.pass(time.Hour)
		c.close()
		r.pass(time.Minute - time.Millisecond)
		r.counts("q", 0, 0) // which is a use
		r.pass(time.Minute - time.Millisecond)
		r.send("q", "a")
		r.pass(time.Millisecond)
		r.missing("q")
		r.stored(0)
	})
}

func TestIdleQueueIsRemovedOnlyWhenEmpty(t *testing.T) {
	once(t, func(r *rig) {
		r.policy(">", "remove_idle_after=1m")
		r.send("q", "a")
		r.pass(time.Hour)
		c := r.consumeAll("q")
		c.ack("a")
		c.close()
		r.pass(time.Minute)
		r.missing("q")
	})
}
