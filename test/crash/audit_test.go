package crash_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// take consumes n messages, and fails the test if they do not come.
func take(t testing.TB, ch *amqp.Channel, queue string, n int, handle func(amqp.Delivery)) {
	t.Helper()
	deliveries, err := ch.Consume(queue, queue, true, false, false, false, nil)
	must(t, err)
	for i := range n {
		select {
		case d, ok := <-deliveries:
			if !ok {
				t.Fatalf("%s: the consumer ended after %d of %d messages", queue, i, n)
			}
			handle(d)
		case <-time.After(harness.Patience):
			t.Fatalf("%s: only %d of %d messages came", queue, i, n)
		}
	}
	must(t, ch.Cancel(queue, false))
	if _, more := <-deliveries; more {
		t.Errorf("%s holds more than %d messages", queue, n)
	}
}

// audit is what a broker held after a crash, and the promises that it broke.
type audit struct {
	held   map[string]map[id]bool // by queue: whether the message was marked as redelivered
	broken []string
}

func (a *audit) failf(format string, args ...any) {
	if len(a.broken) < 10 {
		a.broken = append(a.broken, fmt.Sprintf(format, args...))
	}
}

func (a *audit) has(queue string, m id) bool {
	_, ok := a.held[queue][m]
	return ok
}

// brokenPromises drains a restarted broker. The facts in before were noted before its crash, and bind it. Those
// in after include any that it may have acted on.
func brokenPromises(t testing.TB, url string, before, after []fact) []string {
	t.Helper()
	a := audit{held: map[string]map[id]bool{}}
	conn, ch := open(t, url)
	defer conn.Close()
	for _, queue := range queues {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil {
			return []string{err.Error()}
		}
		a.drain(t, ch, q)
	}
	a.checkFacts(before, after)
	a.checkAtomicity()
	return a.broken
}

func (a *audit) drain(t testing.TB, ch *amqp.Channel, q amqp.Queue) {
	t.Helper()
	a.held[q.Name] = map[id]bool{}
	last := id{n: -1}
	take(t, ch, q.Name, q.Messages, func(d amqp.Delivery) {
		m, intact := parseID(d.Body)
		switch {
		case !intact:
			a.failf("%s delivered a damaged message: %.40q", q.Name, d.Body)
		case a.has(q.Name, m):
			a.failf("%s holds %v twice", q.Name, m)
		case m.n < last.n && q.Name != dead && q.Name != outbox: // those two are fed by redeliveries too
			a.failf("%s delivered %v after %v", q.Name, m, last)
		}
		a.held[q.Name][m], last = d.Redelivered, m
	})
}

// homes lists the queues that a route's message may be in.
var homes = map[string][]string{
	work: {work}, fanOut: {left}, batches: {batches}, poison: {poison, dead}, inbox: {inbox, outbox},
}

func (a *audit) checkFacts(before, after []fact) {
	acknowledged := map[id]bool{}
	for _, f := range after {
		acknowledged[f.id] = acknowledged[f.id] || f.event == acking
	}
	for _, f := range before {
		places := homes[f.route]
		if !acknowledged[f.id] && !slices.ContainsFunc(places, func(queue string) bool { return a.has(queue, f.id) }) {
			a.failf("%v was confirmed or delivered, and is lost", f.id)
		} else if f.event == delivered && a.has(places[0], f.id) && !a.held[places[0]][f.id] {
			a.failf("%v was delivered again without the redelivered flag", f.id)
		}
	}
}

func (a *audit) checkAtomicity() {
	for one, other := range map[string]string{left: right, right: left} {
		for m := range a.held[one] {
			if !a.has(other, m) {
				a.failf("%v reached %s but not %s", m, one, other)
			}
		}
	}
	for from, to := range map[string]string{poison: dead, inbox: outbox} {
		for m := range a.held[to] {
			if a.has(from, m) {
				a.failf("%v is in both %s and %s", m, from, to)
			}
		}
	}
	for m := range a.held[batches] {
		if next := (id{batches, m.n - m.n%batchSize + (m.n+1)%batchSize}); !a.has(batches, next) {
			a.failf("%v was committed without %v", m, next)
		}
	}
}
