package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
	"github.com/pabal-mq/pabal/internal/vhost"
)

func TestCleanStopFlagsOnlyWhatWasDelivered(t *testing.T) {
	onJournal(t, func(r *rig) {
		id := r.broker.ID()
		r.send("q", "a b c gone,persistent=false "+series("m%d", 1, many))
		r.consume("q", 2).ack("a")
		r.restart()
		r.consumeAll("q").gets("b* c* " + series("m%d", 1, many))
		equal(r, "the broker's id", r.broker.ID(), id)
	})
}

func TestUncleanStopFlagsEverythingAndCountsNothing(t *testing.T) {
	onJournal(t, func(r *rig) {
		r.send("q", "a b c")
		c := r.consume("q", 2)
		c.settle("b", session.Failed)
		c.ack("a")
		r.kill()
		r.send("q", "d")
		r.holds("q", "b*1 c* d")
		r.restart()
		r.holds("q", "b*1 c* d")
	})
}

// stallSyncs makes every sync wait until the returned function is called.
func stallSyncs(disk *simulated.Disk) (resume func()) {
	gate := make(chan struct{})
	disk.Before(func(op simulated.Op) error {
		if op.Name == "sync" {
			<-gate
		}
		return nil
	})
	return func() { close(gate) }
}

func TestNothingIsConfirmedOrDeliveredBeforeTheSync(t *testing.T) {
	onJournal(t, func(r *rig) {
		c, resender := r.consumeAll("q"), r.another()
		r.policy("q", "duplicate_key=id")
		resume := stallSyncs(r.disk)
		r.offer("q", "a,id=1 b,persistent=false")
		resender.offer("q", "again,id=1")
		got := len(c.all) + len(r.receipts) + len(resender.receipts)
		resume()
		synctest.Wait()
		equal(r, "deliveries and receipts before the sync", got, 0)
		r.answered("a b")
		resender.answered("again")
		c.gets("a b")
	})
}

func TestTopologySurvivesAPowerCut(t *testing.T) {
	onJournal(t, func(r *rig) {
		r.ok(r.DeclareExchange(define.Exchange{Name: "x", Kind: route.Topic}))
		r.ok(r.DeclareExchange(define.Exchange{Name: "brief", Kind: route.Topic, Transient: true}))
		r.ok(errOf(r.DeclareQueue(access.QueueSpec{Name: "transient"})))
		r.declare("q", "max_messages=1")
		r.ok(r.Bind(define.Binding{Exchange: "x", Queue: "q", Key: "a.*", Selector: "n > 1"}))
		r.send("deleted", "a")
		r.ok(errOf(r.DeleteQueue("deleted", vhost.Conditions{})))
		r.cutPower(1)
		r.offer("a.b", "a,exchange=x,n=1 b,exchange=x,n=2 c,exchange=x,n=3")
		r.answered("a? b c!")
		r.missing("transient")
		r.missing("deleted")
		r.fails(errOf(r.InspectExchange("brief")), fault.NotFound)
		r.stored(1)
	})
}

func TestHeaderBindingsAndAlternatesSurviveARestart(t *testing.T) {
	once(t, func(r *rig) {
		r.ok(r.DeclareExchange(define.Exchange{Name: "x", Kind: route.Headers, Alternate: "y"}))
		r.ok(r.DeclareExchange(define.Exchange{Name: "y", Kind: route.Fanout}))
		r.declare("q", "")
		r.declare("rest", "")
		r.ok(r.Bind(define.Binding{Exchange: "y", Queue: "rest"}))
		binding := define.Binding{Exchange: "x", Queue: "q", AnyHeader: true, Headers: define.Headers{
			{Name: "n", Value: int32(1)}, {Name: "s", Value: "é\xff"}, {Name: "void"}, {Name: "b", Value: true},
			{Name: "f", Value: float32(0.1)}, {Name: "t", Value: message.Time(1)}, {Name: "raw", Value: []byte{0xff}},
		}}
		r.ok(r.Bind(binding))
		r.restart()
		r.send("any", "a,exchange=x,n=1 b,exchange=x,n=2 c,exchange=x,s=é\xff")
		r.ok(r.Unbind(binding))
		r.restart()
		r.send("any", "d,exchange=x,n=1")
		r.holds("q", "a c")
		r.holds("rest", "b d")
		r.fails(r.DeclareExchange(define.Exchange{Name: "x", Kind: route.Headers}), fault.Mismatch)
	})
}

func TestRefusedStartIsNoUncleanStop(t *testing.T) {
	once(t, func(r *rig) {
		r.ok(r.DeclareExchange(define.Exchange{Name: "x", Kind: route.Topic}))
		r.send("q", "a")
		r.stop()
		s := storetest.Restarted(r.store.(*memory.Store))
		_, err := broker.Open(broker.Options{Store: s, Spill: memory.New(), Definitions: define.Definitions{
			define.DefaultVHost: {Exchanges: []define.Exchange{{Name: "x", Kind: route.Fanout}}},
		}})
		equal(r, "the start names the exchange", strings.Contains(fmt.Sprint(err), `exchange "x"`), true)
		r.store = s
		r.start()
		r.holds("q", "a")
	})
}

func TestTimersSurviveARestart(t *testing.T) {
	onJournal(t, func(r *rig) {
		r.policy("q", "redelivery_delay=1m dead_letter_queue=dead")
		r.send("q", "retried expiring,ttl=30s delayed,delay=2m")
		c := r.consume("q", 1)
		c.Cancel()
		c.settle("retried", session.Failed)
		r.restart()
		r.pass(30 * time.Second)
		r.holds("dead", "expiring")
		c = r.consumeAll("q")
		c.gets("")
		r.pass(30 * time.Second)
		c.gets("retried*1")
		r.pass(time.Minute)
		c.gets("delayed")
	})
}

func TestResentMessagesAreDropped(t *testing.T) {
	onJournal(t, func(r *rig) {
		resend := func(words string) {
			for i, word := range strings.Fields(words) {
				s := r.newSend("q", word)
				s.Producer, s.Sequence, s.Resumed = "producer", uint64(i+1), true
				r.ok(r.producer.Send(s))
			}
			r.flush()
			r.answered(words)
		}
		r.policy("keyed", "duplicate_key=id")
		r.send("keyed", "a,id=1")
		resend("a b")
		r.cutPower(1)
		resend("a b c")
		r.holds("q", "a* b* c")
		r.send("keyed", "b,id=1 c,id=2")
		r.holds("keyed", "a* c")
	})
}

func TestFullStoreHoldsProducersUntilItIsDrained(t *testing.T) {
	const count = 200
	rig{disk: simulated.New(), maxFiles: 8}.run(t, func(r *rig) {
		producer := r.another()
		producer.offer("q", series("m%d,pad=8000", 1, count))
		r.pass(time.Minute)
		equal(r, "blocked", producer.blocked, "the broker's store is full")
		r.declare("administration", "")
		c := r.consumeWith("q", session.ConsumerSpec{AutoAck: true, Prefetch: session.Unlimited})
		r.pass(time.Minute)
		c.gets(series("m%d", 1, count))
		producer.answered(series("m%d", 1, count))
		equal(r, "blocked", producer.blocked, "")
	})
}

func TestDeadLettersMoveOnAFullDisk(t *testing.T) {
	disk := simulated.New()
	disk.SetCapacity(2 << 20)
	rig{disk: disk}.run(t, func(r *rig) {
		r.policy("q", "ttl=1h dead_letter_queue=dead")
		producer := r.another()
		for i := 1; producer.blocked == ""; i++ {
			producer.offer("q", series("m%d,pad=8000", i, i))
		}
		producer.close()
		r.pass(time.Hour)
		c := r.consumeWith("dead", session.ConsumerSpec{AutoAck: true, Prefetch: session.Unlimited})
		r.pass(time.Minute)
		c.gets(series("m%d", 1, len(producer.receipts)))
	})
}

// noRoomToMove is a store in which a dead letter has to wait.
type noRoomToMove struct{ store.Store }

func (noRoomToMove) ReserveMove(int) <-chan struct{} { return make(chan struct{}) }

func TestWhatAConsumerFoundExpiredIsFlaggedIfItsMoveNeverHappens(t *testing.T) {
	rig{wrap: func(s store.Store) store.Store { return noRoomToMove{s} }}.run(t, func(r *rig) {
		r.declare("q", "dead_letter_queue=dead")
		r.send("q", "a")
		r.consumeAll("q").settle("a", session.Expired)
		r.restart()
		r.consumeAll("q").gets("a*")
	})
}
