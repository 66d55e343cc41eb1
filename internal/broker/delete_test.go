package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// ways to delete the queue q, which holds some messages.
var deletions = map[string]func(*rig){
	"by a client": func(r *rig) { r.ok(errOf(r.another().DeleteQueue("q", vhost.Conditions{}))) },
	"with undo": func(r *rig) {
		_, _, err := r.admin().DeleteQueue(always, "q", vhost.Conditions{}, undoable)
		r.ok(err)
	},
}

func TestASendWhoseQueueGoesIsRoutedAgainOrRefused(t *testing.T) {
	for name, deleteQueue := range deletions {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *rig) {
				r.declare("q", "max_messages=1 overflow=block")
				r.send("q", "first")
				declared, creating := r.another(), r.another()
				s := declared.newSend("q", "held")
				s.Create = false
				r.ok(declared.producer.Send(s))
				declared.flush()
				creating.collect(creating.producer, "q", "routed")
				deleteQueue(r)
				r.pass(0)
				declared.answered("held!")
				creating.flush()
				creating.answered("routed")
				r.holds("q", "routed")
			})
		})
	}
}

func TestACommitFailsIfItsQueueHasGone(t *testing.T) {
	for name, deleteQueue := range deletions {
		for _, words := range []string{"a", staged} {
			t.Run(name, func(t *testing.T) {
				once(t, func(r *rig) {
					tx := r.Begin()
					r.sendThrough(tx, "other", "b")
					r.sendThrough(tx, "q", words)
					deleteQueue(r)
					r.declare("q", "")
					r.sendThrough(tx, "q", "c")
					r.fails(r.finish(tx.Commit), fault.RolledBack)
					r.stored(0)
				})
			})
		}
	}
}

func TestAQueueThatSomethingRefersToIsNotRemoved(t *testing.T) {
	for _, setting := range []string{"remove_idle_after=1m", "remove_unused_after=1m"} {
		onJournal(t, func(r *rig) {
			r.policy(">", setting)
			r.declare("full", "max_messages=1 overflow=block remove_idle_after=unlimited")
			r.consume("full", 0)
			r.send("full", "first")
			waiting := r.another()
			waiting.offer("full", "held")
			waiting.offer("behind", "a")

			open, xa := r.Begin(), r.join(xid)
			r.sendThrough(open, "open", "a")
			r.sendThrough(xa, "prepared", "a")
			r.ok(errOf(r.prepare(xa)))
			r.pass(time.Hour - time.Second)
			r.ok(r.finish(open.Commit))
			r.consumeAll("full").gets("first held")
			r.pass(30 * time.Second)
			r.holds("open", "a")
			r.holds("behind", "a")

			r.restart()
			r.pass(time.Hour - time.Second)
			xa, err := r.Branch(xid)
			r.ok(err)
			r.ok(r.finish(xa.CommitPrepared))
			r.pass(30 * time.Second)
			k := r.consumeAll("prepared")
			k.gets("a")
			k.ackAll()
			k.close()
			r.pass(2 * time.Minute)
			r.missing("prepared")
		})
	}
}

func TestRemovalCountsFromWhenItCameIntoForce(t *testing.T) {
	once(t, func(r *rig) {
		r.file.Queues = []define.Queue{{Name: "defined"}}
		r.policy("defined", "remove_unused_after=1m")
		r.send("defined", "a")
		r.send("plain", "a")
		r.pass(time.Hour)
		r.file.Queues = nil
		r.policy("plain", "remove_unused_after=1m")
		r.pass(59 * time.Second)
		equal(r, "queues", len(r.admin().Queues()), 2)
		r.define(r.file)
		r.pass(time.Second)
		equal(r, "queues", len(r.admin().Queues()), 0)
	})
}

func TestWhatAPreparedTransactionHasPromisedIsNotDeleted(t *testing.T) {
	once(t, func(r *rig) {
		subscriber := r.consumeWith("#t", session.ConsumerSpec{Subscription: "s"})
		subscriber.close()
		other := r.another()
		xa := other.join(xid)
		other.sendThrough(xa, "q", "a")
		other.sendThrough(xa, "#t", "a")
		r.ok(errOf(other.prepare(xa)))

		r.fails(errOf(r.DeleteQueue("q", vhost.Conditions{})), fault.InUse)
		_, _, err := r.admin().DeleteQueue(always, "q", vhost.Conditions{}, undoable)
		r.fails(err, fault.InUse)
		r.fails(r.Unsubscribe("s", false), fault.InUse)
		r.fails(errOf(r.tryConsume("#other", session.ConsumerSpec{Subscription: "s"})), fault.InUse)
		r.fails(r.Destroy(destination("#t")), fault.InUse)

		time.AfterFunc(time.Second, func() {
			xa.CommitPrepared(func(error) {})
			other.Flush()
		})
		r.ok(r.Unsubscribe("s", false)) // it waits for the outcome
		r.pass(0)
		r.holds("q", "a")
	})
}

func TestADeadLetterOutlivesItsQueue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.ok(errOf(r.DeclareQueue(access.QueueSpec{Name: "q", Durable: true, AutoDelete: true, Settings: layer("dead_letter_queue=dead")})))
		r.send("q", series("m%d", 1, 2000))
		k := r.consumeAll("q")
		k.session.Settle(everything, session.Rejected, "")
		k.close()
		r.missing("q")
		r.holds("dead", series("m%d", 1, 2000))
	})
}

func TestNoClientDeclaresItsWayIntoTheBrokersQueues(t *testing.T) {
	once(t, func(r *rig) {
		for _, name := range []string{"amq.scheduled", "amq.sub.first/s", "amq.link.other"} {
			r.fails(errOf(r.DeclareQueue(access.QueueSpec{Name: name, Durable: true})), fault.Invalid)
			r.fails(r.Open(destination(name)), fault.Invalid)
			r.fails(r.Open(destination("~"+name)), fault.Invalid)
			r.fails(r.producer.Send(r.newSend(name, "a")), fault.Invalid)
			r.fails(r.admin().CreateQueue(define.Queue{Name: name}, nil), fault.Invalid)
		}
		r.send("#t", "a,delay=1h")
		r.fails(r.producer.Send(r.newSend("amq.scheduled", "a")), fault.Invalid)

		r.fails(errOf(r.DeclareQueue(access.QueueSpec{Name: record.UnroutedQueue, Exclusive: true})), fault.Refused)
		r.ok(errOf(r.DeclareQueue(access.QueueSpec{Name: record.UnroutedQueue})))
		r.declare("q", "dead_letter_queue=amq.scheduled")
		r.send("q", "dead,ttl=1s")
		r.send("amq.orders", "a")
		r.send("amq.trash.1", "b")
		r.pass(time.Minute)
		r.restart()
		r.holds(record.UnroutedQueue, "dead")
		r.holds("amq.orders", "a")
		r.holds("amq.trash.1", "b")
	})
}
