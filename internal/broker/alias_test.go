package broker_test

import (
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/session"
)

func TestWhatTheBrokerSendsToAnAliasReachesItsQueue(t *testing.T) {
	once(t, func(r *rig) {
		r.declare("real", "")
		r.ok(r.admin().Aliases.Put(define.Alias{Name: "other", Target: "real"}))
		r.declare("by-queue", "dead_letter_queue=other")
		r.declare("by-exchange", "dead_letter_exchange= dead_letter_routing_key=other")
		for _, name := range []string{"by-queue", "by-exchange"} {
			r.send(name, name)
			k := r.consumeAll(name)
			k.gets(name)
			k.settle(name, session.Rejected)
		}
		forward := define.Forward{Destination: define.Destination{Name: "other"}}
		r.ok(r.admin().Composites.Put(define.Composite{Destination: define.Destination{Name: "c"}, To: []define.Forward{forward}, ForwardOnly: true}))
		r.send("c", "forwarded")
		r.holds("real", "by-queue by-exchange forwarded")
	})
}

func TestAnUndoDoesNotRestoreBehindAnAlias(t *testing.T) {
	once(t, func(r *rig) {
		r.send("old", "a")
		id := r.delete("old", 1)
		r.ok(r.admin().Aliases.Put(define.Alias{Name: "old", Target: "new"}))
		into := r.admin().Undoables()[0].Into
		equal(r, into, strings.HasPrefix(into, "old.restored-"), true)
		r.undo(id, 1)
		r.holds(into, "a")
	})
}

func TestAReloadHidesNoQueueBehindAnAlias(t *testing.T) {
	once(t, func(r *rig) {
		r.send("used", "a")
		r.ok(r.admin().Aliases.Put(define.Alias{Name: "taken", Target: "real"}))
		for _, file := range []define.VHostDefinitions{
			{Aliases: []define.Alias{{Name: "used", Target: "real"}}},
			{Aliases: []define.Alias{{Name: "java:/taken", Target: "another"}}},
			{Queues: []define.Queue{{Name: "taken"}}},
		} {
			r.fails(r.broker.Apply(define.Definitions{define.DefaultVHost: &file}), fault.Mismatch)
		}
		r.holds("used", "a")
	})
}

func TestNoAliasOrCompositeHasOneOfTheBrokersNames(t *testing.T) {
	once(t, func(r *rig) {
		own, q := define.Destination{Name: define.ScheduledQueue}, define.Destination{Name: "q"}
		for _, pair := range [][2]define.Destination{{own, q}, {q, own}} {
			r.fails(r.admin().Aliases.Put(define.Alias{Name: pair[0].Name, Target: pair[1].Name}), fault.Invalid)
			r.fails(r.admin().Composites.Put(define.Composite{Destination: pair[0], To: []define.Forward{{Destination: pair[1]}}}), fault.Invalid)
		}
	})
}
