//go:build linux

package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// draft is a letter with what a protocol needs to send it.
type draft struct {
	letter
	exchange, key string // a queue's name is a key on the exchange ""
	headers       map[string]any
	ttl           time.Duration
}

// sender is a producer's connection.
type sender interface {
	// send sends all drafts before it waits for an answer. It returns the outcomes of the first ones, in order.
	send(drafts []*draft) ([]outcome, error)
	close()
}

// delivery is a message that a consumer has been given.
type delivery struct {
	id          string
	redelivered bool
	settle      func(verdict) error
}

// receiver is a consumer's connection.
type receiver interface {
	next(ctx context.Context) (delivery, error)
	// leave ends the connection. Without an error, the broker has heard every verdict.
	leave() error
}

var (
	errCancelled = errors.New("the consumer was cancelled: its queue was not found")
	missingWords = []string{"not found", "not-found", "not_found", "no queue", "deleted"}
)

// isMissing says whether an error, in any protocol's words, is about a queue that is not there.
func isMissing(err error) bool {
	return slices.ContainsFunc(missingWords, func(words string) bool { return strings.Contains(strings.ToLower(err.Error()), words) })
}

// produce sends a round's bursts, and calls sent after each. After a failure it connects again, as a new producer.
func (a *actor) produce(p producer, sent func()) {
	at := a.home
	if a.flow.remote {
		at = a.away
	}
	var (
		s                     sender
		era                   int64 // in which it connected
		connections, sequence int
	)
	try := func(drafts []*draft) bool {
		if s == nil {
			a.retry(a.ctx, func() (err error) {
				era = a.era()
				s, err = p(a, at.addr)
				return err
			})
			if connections++; a.ctx.Err() != nil {
				s = nil
				return true
			}
		}
		for _, d := range drafts {
			if d.producer == "" {
				d.producer = fmt.Sprint(a.name, "/", connections)
				a.ledger.send(&d.letter)
			}
		}
		outcomes, err := s.send(drafts)
		for i, o := range outcomes {
			if o == refused && !a.flow.refuses && !a.flow.vanishes && drafts[i].unit == drafts[i].id {
				a.ledger.fault("refused for no reason in "+a.flow.name, "%s", drafts[i].id)
			}
			a.ledger.answer(drafts[i].id, o)
		}
		if !a.excuse(era, err) {
			s.close()
			s = nil
		}
		return err == nil
	}
	for range burstsPerRound {
		drafts := make([]*draft, 1+a.random.IntN(cmp.Or(a.flow.burst, 16)))
		for i := range drafts {
			sequence++
			id := fmt.Sprintf("%s/%04d", a.name, sequence)
			drafts[i] = &draft{letter: letter{id: id, sequence: sequence, unit: id}, headers: map[string]any{}}
			a.flow.write(a.random, drafts[i])
		}
		try(drafts)
		for again := a.flow.resends; again; {
			again = !try(drafts)
		}
		sent()
	}
	if s != nil {
		s.close()
	}
}

// consume visits a queue again and again, until sending ends.
func (a *actor) consume(sending context.Context, c consumer) {
	for sending.Err() == nil {
		a.retry(sending, func() error { return a.visit(sending, c) })
	}
}

// visit connects, takes some messages, and leaves with whatever it holds or has prefetched.
func (a *actor) visit(sending context.Context, c consumer) error {
	at, era := a.home, a.era()
	if c.away {
		at = a.away
	}
	r, err := c.connect(a, at.addr, c.queue)
	if err != nil {
		return err
	}
	var receipts []*receipt
	for left := 1 + a.random.IntN(cmp.Or(c.visit, 40)); left > 0 && err == nil; left-- {
		var d delivery
		if d, err = r.next(sending); err != nil {
			break
		}
		got := &receipt{queue: c.queue, redelivered: d.redelivered, verdict: a.decide(c, left), at: time.Now(), era: era}
		if a.flow.ordered {
			got.stream = c.queue
		}
		if !a.steadySince(era) {
			got.era = unsteady
		}
		receipts = append(receipts, got)
		a.ledger.receive(d.id, a.accounts[c.queue], got)
		if got.verdict != hold {
			err = d.settle(got.verdict)
		}
	}
	left := r.leave()
	if left == nil && a.steadySince(era) {
		a.ledger.hear(receipts)
	}
	a.ledger.count("visit", 1)
	if errors.Is(err, context.Canceled) {
		return left
	}
	return cmp.Or(err, left)
}

// decide holds messages only at the end of a visit, so that they never use up the prefetch.
func (a *actor) decide(c consumer, left int) verdict {
	switch n := a.random.IntN(10); {
	case c.accepts:
		return acknowledge
	case left <= 2 && n < 5:
		return hold
	case n == 0:
		return requeue
	case n <= 2 && c.rejects:
		return reject
	}
	return acknowledge
}

// transact makes one unit of a transaction's drafts, and decides whether to commit it.
func (a *actor) transact(drafts []*draft) (commit bool) {
	for _, d := range drafts {
		if d.unit = "with " + drafts[0].id; a.flow.vanishes {
			d.unit = ""
		}
	}
	return a.random.IntN(4) > 0
}

func all(o outcome, drafts []*draft) []outcome { return slices.Repeat([]outcome{o}, len(drafts)) }
