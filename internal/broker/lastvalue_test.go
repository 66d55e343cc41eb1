package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/manage"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost"
)

func TestLastValue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "last_value_key=k")
		r.send("q", "a,k=1 b,k=2 plain c,k=1 plain")
		c := r.consume("q", 1)
		c.Cancel()
		r.send("q", "d,k=2")
		c.settle("b", session.Returned)
		r.holds("q", "plain c plain d")
		equal(r, "replaced", r.stats("q").Replaced, 2)
		if !r.transient {
			r.restart()
			r.send("q", "e,k=1")
			r.holds("q", "plain plain d e")
		}
	})
}

func TestAnOldValueThatIsMovedBackReplacesNoNewerOne(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.policy("q", "last_value_key=k dead_letter_queue=dead max_priority=1")
		r.declare("aside", "")
		a, moved := r.admin(), r.counted(2)
		comesBack := func(want string, leave func() (back func())) {
			r.send("q", "old,k=1 only,k=2")
			back := leave()
			r.pass(time.Second)
			r.send("q", "new,k=1")
			r.pass(time.Second)
			back()
			r.holds("q", want)
			moved(a.Prioritize(always, "q", 1, manage.Job{}))
			r.holds("q", want)
			moved(a.Remove(always, "q", manage.Job{}))
		}
		comesBack("only new", func() func() {
			_, id, err := a.PurgeQueue(always, "q", vhost.Discard{UndoFor: time.Hour})
			r.ok(err)
			return func() { moved(a.Undo(always, id)) }
		})
		comesBack("new only", func() func() {
			moved(a.Move(always, "q", "aside", manage.Job{}))
			return func() { moved(a.Move(always, "aside", "q", manage.Job{})) }
		})
		comesBack("new only", func() func() {
			moved(a.Bury(always, "q", message.Rejected, manage.Job{}))
			return func() { moved(a.Redrive(always, "dead", manage.Job{})) }
		})
	})
}

func TestLastValueSetOnALiveQueue(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a,k=1 b,k=2 c,k=1")
		r.consume("q", 2).session.CloseAfter(0)
		r.policy("q", "last_value_key=k")
		r.send("q", "d,k=2")
		r.holds("q", "c d")
	})
}
