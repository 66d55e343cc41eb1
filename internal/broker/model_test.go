package broker_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
)

// These are defaults: -rapid.seed=0 -rapid.checks=10000 searches further.
func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.steps", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

// TestAgainstAReference does the same random things to a broker on the journal and to a reference.
func TestAgainstAReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			p := &pair{
				rig: &rig{t: t, disk: simulated.New(), memoryBytes: pick[int64](t, "budget", 0, pagedOut, 4<<10, 2<<20)},
				m:   reference{now: 1, retryDelay: pick(t, "retry delay", 0, 5), owners: map[string]int{}},
			}
			p.start()
			defer p.stop()
			p.declare("q", fmt.Sprintf("max_priority=2 dead_letter_queue=dead delivery_limit=%d redelivery_delay=%ds memory_low=%s",
				modelDeliveryLimit, p.m.retryDelay, pick(t, "low mark", "0", "1KiB", "1MiB")))
			p.attach()
			t.Repeat(map[string]func(*rapid.T){
				"send": p.sendSome, "pull": p.pull, "pull again": p.pull, "settle": p.settle, "settle again": p.settle,
				"lose": p.lose, "work": p.work, "end": p.end, "disturb": p.disturb,
				"": func(*rapid.T) {
					p.tick(1)
					equal(p.rig, "the broker", p.view(), p.m.view())
				},
			})
		})
	})
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// pair is a broker and its reference.
type pair struct {
	*rig
	m         reference
	consumers []*consumer // by the index of their selector
	sent      int
}

func (p *pair) newConsumer(i int) *consumer {
	return p.consumeWith("q", session.ConsumerSpec{Selector: modelSelectors[i]})
}

func (p *pair) attach() {
	p.consumers = nil
	for i := range modelSelectors {
		p.consumers = append(p.consumers, p.newConsumer(i))
	}
}

func (p *pair) tick(seconds int) {
	p.pass(time.Duration(seconds) * time.Second)
	p.m.pass(seconds)
}

func items(deliveries []session.Delivery) (list []item) {
	for _, d := range deliveries {
		list = append(list, item{name: body(d.Message), failures: int(d.Failures)})
	}
	return list
}

func (p *pair) view() view {
	browse := func(name string) []item {
		return items(p.consumeWith(name, session.ConsumerSpec{Browse: true, AutoAck: true, Prefetch: session.Unlimited}).all)
	}
	var dead []string
	for _, e := range browse("dead") {
		dead = append(dead, e.name)
	}
	slices.Sort(dead)
	s := p.stats("q")
	return view{
		ready: fmt.Sprint(browse("q")), dead: strings.Join(dead, " "), prepared: len(p.broker.Prepared()) > 0,
		waiting: int(s.Ready + s.Retrying), scheduled: int(s.Scheduled), out: int(s.Unacknowledged),
	}
}

// draw returns some messages, less than a batch. Three of the large ones fill a page, and six make a transaction stage.
func (p *pair) draw(t *rapid.T) (list []item, words string) {
	pad := pick(t, "padding", 0, 0, 0, 0, 0, 0, 0, 360_000)
	for range rapid.IntRange(1, 7).Draw(t, "messages") {
		p.sent++
		e := item{
			name: fmt.Sprint("m", p.sent), holder: nobody, n: pick(t, "n", 1, 1, 1, 0),
			priority: pick(t, "priority", 0, 0, 0, 1, 2), persistent: pick(t, "persistent", true, true, false),
		}
		words += fmt.Sprintf(" %s,n=%d,priority=%d,persistent=%v,pad=%d", e.name, e.n, e.priority, e.persistent, pad)
		switch kind, seconds := pick(t, "kind", "", "", "group", "ttl", "delay"), pick(t, "seconds", 2, 5, 20); {
		case kind == "group" && p.m.retryDelay == 0:
			e.group = pick(t, "group", "g", "h")
			words += ",group=" + e.group
		case kind == "ttl" && e.persistent: // whether a transient one became a dead letter before a crash is open
			e.expires = p.m.now + seconds
			words += fmt.Sprintf(",ttl=%ds", seconds)
		case kind == "delay":
			e.due = p.m.now + seconds
			words += fmt.Sprintf(",delay=%ds", seconds)
		}
		list = append(list, e)
	}
	return list, words
}

func (p *pair) sendSome(t *rapid.T) {
	list, words := p.draw(t)
	p.atomically(t, true, func() {
		p.send("q", words)
		p.m.entries = append(p.m.entries, list...)
	})
}

func (p *pair) pull(t *rapid.T) {
	i, n := pick(t, "consumer", 0, 1, 2), rapid.IntRange(1, 5).Draw(t, "credit")
	c, want, unused := p.consumers[i], p.m.pull(i, n), -1
	c.Grant(n)
	c.Drain(func(n int) { unused = n })
	synctest.Wait()
	got := c.news()
	equal(p.rig, "deliveries", fmt.Sprint(items(got)), fmt.Sprint(want))
	equal(p.rig, "unused credit", unused, n-len(want))
	for i, e := range want {
		if e.delivered || !e.suspect {
			equal(p.rig, e.name+" is flagged", got[i].Redelivered, e.delivered)
		}
	}
}

// held picks a delivery that can be settled, if there is one.
func (p *pair) held(t *rapid.T) *item {
	if held := p.m.where(func(e item) bool { return e.holder >= 0 && !e.inTx }); held != nil {
		return pick(t, "delivery", held...)
	}
	return nil
}

func (p *pair) settle(t *rapid.T) {
	e := p.held(t)
	if e == nil {
		return
	}
	c, name := p.consumers[e.holder], e.name
	switch o := pick(t, "outcome", session.Accepted, session.Returned, session.Failed, session.Rejected); o {
	case session.Accepted, session.Rejected:
		p.atomically(t, o == session.Rejected, func() {
			if c.settle(name, o); o == session.Rejected {
				p.m.dead = append(p.m.dead, name)
			}
			p.m.remove(func(e item) bool { return e.name == name })
		})
	default:
		c.settle(name, o)
		p.m.giveBack(e, o == session.Failed)
	}
}

func (p *pair) lose(t *rapid.T) {
	i := pick(t, "consumer", 0, 1, 2)
	p.consumers[i].session.CloseAfter(session.LastTag)
	p.consumers[i] = p.newConsumer(i)
	p.m.lose(i)
}

// work adds to the branch.
func (p *pair) work(t *rapid.T) {
	if p.m.prepared {
		return
	}
	if e := p.held(t); e != nil {
		p.consumers[e.holder].ackIn(p.join(xid), e.name)
		e.inTx = true
	}
	list, words := p.draw(t)
	p.sendThrough(p.join(xid), "q", words)
	for _, e := range list {
		e.suspect = e.due != 0 // it may be released between a commit and a crash
		p.m.sends = append(p.m.sends, e)
	}
}

func (p *pair) end(t *rapid.T) {
	switch tx, how := p.join(xid), pick(t, "end", "commit", "prepare", "rollback"); {
	case how == "rollback":
		p.ok(p.finish(tx.Rollback))
		p.m.rollback()
	case how == "prepare" && len(p.m.sends) > 0:
		p.atomically(t, true, func() {
			p.ok(errOf(p.prepare(tx)))
			p.m.prepared = true
		})
	default:
		commit := tx.Commit
		if p.m.prepared {
			commit = tx.CommitPrepared
		}
		p.atomically(t, true, func() {
			p.ok(p.finish(commit))
			p.m.commit()
		})
	}
}

func (p *pair) disturb(t *rapid.T) {
	switch how := pick(t, "disturbance", "wait", "restart", "kill", "purge"); how {
	case "wait":
		p.tick(pick(t, "seconds", 3, 30))
	case "purge":
		p.ok(errOf(p.PurgeQueue("q")))
		p.m.remove(func(e item) bool { return e.holder == nobody })
	default:
		map[string]func(){"restart": p.restart, "kill": p.kill}[how]()
		p.m.restart(how == "restart")
		p.attach()
	}
}

// atomically makes a change, and sometimes cuts the power before one of its disk operations or after the last. The
// change must then be whole or absent; and whole if it was done, and is of a kind that is synced.
func (p *pair) atomically(t *rapid.T, synced bool, change func()) {
	if !pick(t, "power cut", false, false, false, false, true) {
		change()
		return
	}
	p.sync()
	left, random := rapid.IntRange(0, 3).Draw(t, "operations"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	var mu sync.Mutex // each journal has its writer
	var crashed *simulated.Disk
	disk, before := p.disk, p.m.clone()
	disk.Before(func(simulated.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if left--; left == -1 {
			crashed = disk.Crashed(random)
		}
		return nil
	})
	change()
	disk.Before(nil)
	mayBeAbsent := crashed != nil || !synced
	if crashed == nil {
		crashed = disk.Crashed(random)
	}
	p.restartOn(crashed)
	p.attach()
	p.m.restart(false)
	p.tick(1)
	before.restart(false)
	if before.pass(1); mayBeAbsent && p.view() == before.view() {
		p.m = before
	}
}
