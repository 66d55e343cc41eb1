//go:build linux

package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// outcome is what a sender was told.
type outcome string

const (
	unanswered outcome = "unanswered"
	confirmed  outcome = "confirmed"
	refused    outcome = "refused" // or returned, or rolled back
)

// verdict is what a consumer does with a delivery.
type verdict string

const (
	acknowledge verdict = "acknowledged"
	requeue     verdict = "requeued"
	reject      verdict = "rejected"
	hold        verdict = "held" // until the consumer leaves
)

// letter is a message, and what must become of it. An account is a set of queues among which one copy may travel, such
// as a queue and its dead-letter queue.
type letter struct {
	id        string // the body
	producer  string // one connection
	sequence  int
	priority  uint8
	transient bool
	notBefore time.Time
	must, may []string // the accounts that get a copy, and those that get one or none
	unit      string   // names the letters that arrive together or not at all; empty if some may be returned

	outcome  outcome
	receipts map[string][]*receipt // by account
}

// receipt is one delivery.
type receipt struct {
	queue       string
	stream      string // names the receipts that are promised to be in order, if this is one of them
	redelivered bool
	drained     bool // after the traffic had ended
	verdict     verdict
	at          time.Time
	era         int64 // see brokers.era
	heard       bool  // the broker has certainly heard the verdict

	letter *letter
}

func (r *receipt) String() string {
	return fmt.Sprintf("%s %s from %s (redelivered %t, drained %t, era %d)",
		r.at.Format("15:04:05.000"), r.verdict, r.queue, r.redelivered, r.drained, r.era)
}

// ledger is all that the clients have done and seen. It is safe for concurrent use.
type ledger struct {
	mu      sync.Mutex
	letters map[string]*letter
	streams map[string][]*receipt
	faults  map[string][]string // examples, by kind
	events  map[string]int      // how often each thing happened
}

func newLedger() *ledger {
	return &ledger{letters: map[string]*letter{}, streams: map[string][]*receipt{}, faults: map[string][]string{}, events: map[string]int{}}
}

func (l *ledger) send(m *letter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.outcome, m.receipts = unanswered, map[string][]*receipt{}
	l.letters[m.id] = m
}

func (l *ledger) answer(id string, o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.letters[id].outcome = o
	l.events[string(o)]++
}

func (l *ledger) receive(id, account string, r *receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.letter = l.letters[id]; r.letter == nil {
		l.note("never sent", "%q: %v", id, r)
		return
	}
	r.letter.receipts[account] = append(r.letter.receipts[account], r)
	l.events[string(r.verdict)]++
	if r.stream != "" {
		l.streams[r.stream] = append(l.streams[r.stream], r)
	}
}

func (l *ledger) hear(receipts []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range receipts {
		r.heard = true
	}
}

func (l *ledger) count(event string, n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events[event] += int(n)
}

func (l *ledger) fault(kind, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.note(kind, format, args...)
}

func (l *ledger) note(kind, format string, args ...any) {
	l.faults[kind] = append(l.faults[kind], fmt.Sprintf(format, args...))
}

// balance checks the ledger, once all queues are empty. A crash excuses the loss of transient messages.
func (l *ledger) balance(crashed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	arrived, missing := map[string]string{}, map[string]string{} // an example of each, by unit
	for _, id := range slices.Sorted(maps.Keys(l.letters)) {
		m := l.letters[id]
		for account, receipts := range m.receipts {
			l.checkCopy(m, account, receipts)
		}
		for _, account := range m.must {
			switch {
			case slices.ContainsFunc(m.receipts[account], func(r *receipt) bool { return r.verdict == acknowledge }):
				arrived[m.unit] = id + " in " + account
			case m.transient && crashed:
			case m.outcome == confirmed || len(m.receipts[account]) > 0:
				l.note("lost from "+account, "%s, %s: %v", id, m.outcome, m.receipts[account])
			case m.outcome == unanswered:
				missing[m.unit] = id + " in " + account
			}
		}
	}
	for unit, example := range missing {
		if unit != "" && arrived[unit] != "" {
			l.note("not atomic", "%s arrived, but not %s", arrived[unit], example)
		}
	}
	for stream, receipts := range l.streams {
		l.checkOrder(stream, receipts)
	}
}

func (l *ledger) checkCopy(m *letter, account string, receipts []*receipt) {
	note := func(kind string) { l.note(kind+" in "+account, "%s, %s: %v", m.id, m.outcome, receipts) }
	switch {
	case m.outcome == refused:
		note("refused but delivered")
	case !slices.Contains(m.must, account) && !slices.Contains(m.may, account):
		note("misrouted")
	case receipts[0].at.Before(m.notBefore):
		note("early")
	}
	// A copy is new to each queue once, and once more after each reject, since it may be sent back from there.
	unflagged, rejects, acknowledged := map[string]int{}, 0, map[int64]int{}
	for _, r := range receipts {
		if !r.redelivered {
			unflagged[r.queue]++
		}
		if r.verdict == reject {
			rejects++
		}
		if r.verdict == acknowledge && r.heard && r.era != unsteady {
			acknowledged[r.era]++
		}
	}
	if largest(unflagged) > 1+rejects {
		note("twice unflagged")
	} else if largest(acknowledged) > 1 {
		note("acknowledged twice")
	}
}

func largest[K comparable](counts map[K]int) (most int) {
	for _, n := range counts {
		most = max(most, n)
	}
	return most
}

// checkOrder checks the first deliveries of each producer and priority. A drain is stricter: what was given back has
// kept its place, and higher priorities come first.
func (l *ledger) checkOrder(stream string, receipts []*receipt) {
	type lane struct {
		producer string
		priority uint8
	}
	last := map[lane]*letter{}
	for i, r := range receipts {
		m := r.letter
		if r.redelivered && !r.drained {
			continue
		}
		if before := last[lane{m.producer, m.priority}]; before != nil && before.sequence > m.sequence {
			l.note("out of order in "+r.queue, "%s after %s, in %s", m.id, before.id, stream)
		}
		last[lane{m.producer, m.priority}] = m
		if before := receipts[max(0, i-1)].letter; r.drained && before.priority < m.priority {
			l.note("out of priority in "+r.queue, "%s after %s, in %s", m.id, before.id, stream)
		}
	}
}

// report returns each kind of fault with its count and its first examples.
func (l *ledger) report() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(l.faults)) {
		examples := l.faults[kind]
		lines = append(lines, fmt.Sprintf("%s: %d\n\t%s", kind, len(examples), strings.Join(examples[:min(3, len(examples))], "\n\t")))
	}
	return lines
}

func (l *ledger) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var parts []string
	for _, event := range slices.Sorted(maps.Keys(l.events)) {
		parts = append(parts, fmt.Sprint(event, " ", l.events[event]))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing happened")
}
