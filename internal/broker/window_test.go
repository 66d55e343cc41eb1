package broker_test

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
)

func TestWindowOfBytes(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		r.send("q", "a b c d")
		c := r.consumeWith("q", session.ConsumerSpec{Windowed: true, Prefetch: session.Unlimited})
		c.gets("")
		c.Widen(1)
		r.flush()
		cost := c.gets("a")[0].Cost()
		c.Widen(cost - 1)
		r.flush()
		c.gets("")
		c.Widen(cost + 1)
		r.flush()
		c.gets("b c")
		c.ResetWindow(true)
		r.flush()
		c.gets("d")
		c.ResetWindow(false)
		r.send("q", "e")
		c.gets("")
	})
}

func TestDrainOutlastsAFullOutbox(t *testing.T) {
	once(t, func(r *rig) {
		slow := r.another()
		r.send("wanted", "a")
		c := slow.consume("wanted", 0)
		slow.consumeAll("bulk")
		slow.stalled = make(chan struct{})
		r.send("bulk", "first")
		r.send("bulk", "x,pad=300000")
		unused := -1
		c.Grant(1)
		c.Drain(func(n int) { unused = n })
		close(slow.stalled)
		r.flush()
		c.gets("a")
		equal(r, "unused", unused, 0)
	})
}

func TestBranchTimeout(t *testing.T) {
	once(t, func(r *rig) {
		r.send("q", "a")
		var got []string
		s := r.NewSession(session.SessionOptions{RollbackFails: true})
		c, err := s.Consume(session.ConsumerSpec{From: destinations("q"), Prefetch: 1, Deliver: func(d *session.Delivery) {
			got = append(got, show(*d))
		}})
		r.ok(err)
		c.Start()
		xid := session.XID{Global: "g"}
		tx, err := r.Start(xid, 960*time.Second)
		r.ok(err)
		r.fails(errOf(r.Start(xid, 0)), fault.InUse)
		r.flush()
		r.ok(errOf(tx.Settle(s, everything, session.Accepted)))
		r.pass(959 * time.Second)
		equal(r, "deliveries", len(got), 1)
		r.pass(time.Second)
		equal(r, "the redelivery", got[1], "a*1")
		r.fails(r.finish(tx.Commit), fault.RolledBack)

		tx, err = r.Start(xid, time.Second)
		r.ok(err)
		r.sendThrough(tx, "out", "b")
		tx.Prepare(func(_ bool, err error) { r.ok(err) })
		r.flush()
		r.pass(time.Hour)
		r.ok(r.finish(tx.CommitPrepared))
		r.holds("out", "b")
	})
}

func TestDelayCountsTowardsAFixedExpiry(t *testing.T) {
	onJournal(t, func(r *rig) {
		send := r.newSend("q", "a,delay=1m,ttl=90s")
		send.Message.Extra = &message.Extra{FixedExpiry: true}
		r.ok(r.producer.Send(send))
		r.flush()
		r.restart()
		r.pass(89 * time.Second)
		r.holds("q", "a")
		r.pass(time.Second)
		r.holds("q", "")
	})
}
