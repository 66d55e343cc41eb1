package broker_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/manage"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/vhost"
)

var undoable = vhost.Discard{UndoFor: 24 * time.Hour}

func (r *rig) purge(name string, messages int64) uint64 {
	r.t.Helper()
	n, id, err := r.admin().PurgeQueue(always, name, undoable)
	r.counted(messages)(n, err)
	return id
}

func (r *rig) delete(name string, messages int64) uint64 {
	r.t.Helper()
	n, id, err := r.admin().DeleteQueue(always, name, vhost.Conditions{}, undoable)
	r.counted(messages)(n, err)
	return id
}

func (r *rig) undo(id uint64, messages int64) {
	r.t.Helper()
	r.counted(messages)(r.admin().Undo(always, id))
}

// stopsShort checks that a job has done some messages, and says that it has left others.
func (r *rig) stopsShort(done int64, left int) func(int64, error) {
	return func(got int64, err error) {
		r.t.Helper()
		r.fails(err, fault.Full)
		r.counted(done)(got, nil)
		equal(r, err.Error(), strings.Contains(err.Error(), fmt.Sprintf("so %d of the messages are left", left)), true)
	}
}

// counting is a store that counts the messages written to it.
type counting struct {
	store.Store
	enqueues atomic.Int64
}

func (c *counting) Append(b *store.Batch) {
	c.enqueues.Add(int64(len(b.Enqueues)))
	c.Store.Append(b)
}

func TestUndoCopiesNothing(t *testing.T) {
	c := &counting{}
	rig{memoryBytes: pagedOut, wrap: func(s store.Store) store.Store { c.Store = s; return c }}.run(t, func(r *rig) {
		r.send("q", series("m%d", 1, 3000))
		r.undo(r.purge("q", 3000), 3000)
		r.undo(r.delete("q", 3000), 3000)
		r.holds("q", series("m%d", 1, 3000))
		equal(r, "messages written", c.enqueues.Load(), 3000)
	})
}

func TestUndoPutsMessagesAheadOfNewerOnes(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "max_priority=1")
		r.send("q", "acked held a urgent,priority=1 b")
		k := r.consume("q", 3)
		k.gets("urgent acked held")
		k.Cancel()
		k.settle("urgent", session.Unseen)
		first := r.purge("q", 3)
		k.ack("acked")
		k.settle("held", session.Unseen)
		r.send("q", "c")
		second := r.purge("q", 2)
		r.send("q", "d")
		if !r.transient {
			r.restart()
		}
		r.holds("q", "d")
		r.undo(first, 3)
		r.holds("q", "urgent a b d")
		r.undo(second, 2)
		r.counts("q", 6, 0)
		k = r.consumeAll("q")
		k.gets("urgent held a b c d")
		k.ackAll()
		r.stored(0)
	})
}

func TestNoClockRunsInTheTrash(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("retry", "dead_letter_queue=work")
		r.declare("work", "")
		r.send("retry", "brief,ttl=1s due,delay=1s long,ttl=1h")
		subscriber := r.consumeAll("#t")
		r.send("#t", "scheduled,delay=1s")
		retry, scheduled := r.purge("retry", 3), r.purge("amq.scheduled", 1)
		r.pass(time.Minute)
		r.holds("work", "")
		subscriber.gets("")

		r.undo(retry, 3)
		r.undo(scheduled, 1)
		r.pass(time.Second)
		r.holds("work", "brief")
		r.holds("retry", "long due")
		subscriber.gets("scheduled")
	})
}

func TestUndoOfADeleteHasWhatConsumersHeld(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "acked returned kept waiting")
		k := r.consume("q", 3)
		k.gets("acked returned kept")
		id := r.delete("q", 4)
		k.ack("acked")
		k.settle("returned", session.Returned)
		r.send("q", "newer")
		r.counts("q", 1, 0)
		r.undo(id, 3)
		r.counts("q", 3, 1)
		k.close()
		r.holds("q", "returned* kept*1 waiting newer")
	})
}

func TestWhatConsumersHeldOfAFinalDeleteStaysGone(t *testing.T) {
	onJournal(t, func(r *rig) {
		r.send("q", "purged")
		id := r.purge("q", 1)
		r.send("q", "held deleted")
		r.consume("q", 1).gets("held")
		r.ok(errOf(r.DeleteQueue("q", vhost.Conditions{})))
		r.send("q", "newer")
		r.kill()
		r.undo(id, 1)
		r.holds("q", "purged* newer*")
		r.stored(2)
	})
}

func TestUndoOfADeleteOutlivesACrash(t *testing.T) {
	onJournal(t, func(r *rig) {
		r.send("q", "held waiting")
		r.consume("q", 1).gets("held")
		id := r.delete("q", 2)
		r.cutPower(1)
		r.missing("q")
		equal(r, "messages to undo", r.admin().Undoables()[0].Messages, 2)
		r.undo(id, 2)
		r.cutPower(2)
		r.holds("q", "held* waiting*")
		equal(r, "things to undo", len(r.admin().Undoables()), 0)
	})
}

func TestUndoGivesARedeclaredQueueItsSettingsAndBindings(t *testing.T) {
	once(t, func(r *rig) {
		r.declare("q", "dead_letter_queue=dead")
		r.ok(r.admin().ChangeQueue("q", manage.QueueChange{Set: layer("delivery_limit=1")}))
		r.ok(r.Bind(define.Binding{Exchange: "amq.topic", Queue: "q", Key: "t"}))
		r.send("q", "old")
		id := r.delete("q", 1)
		r.declare("q", "")
		r.undo(id, 1)
		r.declare("q", "")
		r.send("#t", "bound")
		k := r.consumeAll("q")
		k.gets("old bound")
		k.settle("old", session.Failed)
		r.holds("dead", "old")
	})
}

func TestUndoLeavesAQueueOfAnotherDurabilityAlone(t *testing.T) {
	once(t, func(r *rig) {
		r.send("q", "a b")
		id := r.delete("q", 2)
		r.ok(errOf(r.DeclareQueue(access.QueueSpec{Name: "q"})))
		into := r.admin().Undoables()[0].Into
		equal(r, "the name", into, fmt.Sprint("q.restored-", id))
		r.undo(id, 2)
		r.restart()
		r.holds(into, "a b")
	})
}

func TestTheTrashOfAnExclusiveQueueEndsWithItsOwner(t *testing.T) {
	once(t, func(r *rig) {
		owner := r.another()
		r.ok(errOf(owner.DeclareQueue(access.QueueSpec{Name: "q", Exclusive: true})))
		r.send("q", "a")
		r.undo(r.purge("q", 1), 1)
		r.fails(errOf(r.tryConsume("q", session.ConsumerSpec{})), fault.Locked)
		id := r.purge("q", 1)
		owner.close()
		r.fails(errOf(r.admin().Undo(always, id)), fault.NotFound)
		r.missing("q")
	})
}

// scanHook is a store that calls a function, once it is set, before each scan.
type scanHook struct {
	store.Store
	beforeScan atomic.Pointer[func()]
}

func (s *scanHook) Scan(id store.QueueID, lane store.Lane, after store.Seq, limit int) ([]store.Entry, error) {
	if f := s.beforeScan.Load(); f != nil {
		(*f)()
	}
	return s.Store.Scan(id, lane, after, limit)
}

func TestUndoGoesNoFurtherOnceTheBrokerStops(t *testing.T) {
	hook := &scanHook{}
	wrap := func(s store.Store) store.Store {
		hook.Store = s
		return hook
	}
	rig{memoryBytes: pagedOut, wrap: wrap}.run(t, func(r *rig) {
		r.declare("q", "max_messages=3 overflow=refuse")
		r.send("q", "a b c")
		id := r.purge("q", 3)
		r.send("q", "newer")
		hook.beforeScan.Store(new(r.broker.Shutdown))
		restored, err := r.admin().Undo(always, id)
		r.fails(err, fault.Stopped)
		equal(r, "restored", restored, 0)
	})
}

func TestUndoStopsAtALimit(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.declare("q", "max_messages=3000 overflow=drop-oldest")
		r.send("q", series("old%d", 1, 3000))
		id := r.purge("q", 3000)
		r.send("q", series("new%d", 1, 500))
		r.stopsShort(2500, 500)(r.admin().Undo(always, id))
		if !r.transient {
			r.restart()
		}
		r.holds("q", series("old%d", 1, 2500)+" "+series("new%d", 1, 500))
		r.ok(r.admin().ChangeQueue("q", manage.QueueChange{Set: layer("max_messages=3500")}))
		r.undo(id, 500)
		r.holds("q", series("old%d", 1, 3000)+" "+series("new%d", 1, 500))
	})
}

func TestUndoDoesNotBringBackALimitThatWouldDrop(t *testing.T) {
	once(t, func(r *rig) {
		r.declare("q", "max_messages=1 overflow=drop-oldest")
		r.send("q", "old")
		id := r.delete("q", 1)
		r.send("q", "a b")
		r.fails(errOf(r.admin().Undo(always, id)), fault.Full)
		r.holds("q", "a b")
	})
}

func TestMovesDestroyNothing(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		a := r.admin()
		r.declare("q", "ttl=1m max_messages=3 overflow=drop-oldest delivery_limit=1 dead_letter_queue=dead")
		r.send("parked", "failed old,ttl=90m c d")
		k := r.consume("parked", 1)
		k.Cancel()
		k.settle("failed", session.Failed)
		r.pass(time.Hour)
		r.send("q", "there")
		r.stopsShort(2, 2)(a.Move(always, "parked", "q", manage.Job{}))
		r.pass(59 * time.Second)
		r.holds("q", "there failed* old")
		r.holds("parked", "c d")

		r.pass(2 * time.Second)
		r.send("q", "x y")
		r.stopsShort(1, 2)(a.Redrive(always, "dead", manage.Job{}))
		r.holds("q", "x y there")

		r.declare("never", "ttl=0s")
		r.fails(errOf(a.Move(always, "parked", "never", manage.Job{})), fault.Invalid)
		r.holds("parked", "c d")
	})
}

func TestAMoveKeepsPersistentMessagesOutOfAQueueThatIsNotDurable(t *testing.T) {
	once(t, func(r *rig) {
		r.ok(errOf(r.DeclareQueue(access.QueueSpec{Name: "volatile"})))
		r.send("q", "transient,persistent=false persistent later,delay=1s")
		n, err := r.admin().Move(always, "q", "volatile", manage.Job{})
		r.fails(err, fault.Invalid)
		r.counted(1)(n, nil)
		r.fails(errOf(r.admin().Move(always, "q", "volatile", manage.Job{Filter: manage.Filter{Selector: "delay = '1s'"}})), fault.Invalid)
		r.pass(time.Second)
		r.holds("q", "persistent later")
	})
}

func TestAJobTakesOnlyWhatWasThereWhenItAsked(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		tx := r.Begin()
		r.sendThrough(tx, "q", "committed")
		r.send("q", "a b")
		asked := manage.Filter{AsOf: r.broker.NextID()}
		r.ok(r.finish(tx.Commit))
		r.send("q", "c")
		r.waits("q", asked, "a b")
		r.counted(2)(r.admin().Remove(always, "q", manage.Job{Filter: asked}))
		r.holds("q", "committed c")
	})
}
