package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/store"
)

// Filter picks waiting messages: the ready, the retrying and the scheduled. The zero Filter picks all.
type Filter struct {
	IDs      []uint64 // the broker's own
	Selector string
	Origin   string // the queue from which it was last dead-lettered
	Reason   string // and why
}

func (f Filter) compile(codecs message.Codecs) (func(*message.Message) bool, error) {
	selector, err := compileSelector(f.Selector)
	ids := slices.Sorted(slices.Values(f.IDs))
	return func(m *message.Message) bool {
		_, listed := slices.BinarySearch(ids, m.ID)
		origin, reason := lastDeath(m)
		return (listed || len(ids) == 0) && (f.Origin == "" || f.Origin == origin) && (f.Reason == "" || f.Reason == reason) &&
			selector.Matches(m, codecs)
	}, err
}

func lastDeath(m *message.Message) (origin, reason string) {
	if m.Extra == nil || len(m.Extra.Deaths) == 0 {
		return "", ""
	}
	return m.Extra.Deaths[0].Queue, m.Extra.Deaths[0].Reason.String()
}

// Waiting is a message in a queue.
type Waiting struct {
	Message     *message.Message
	Cursor      string // with which a browse goes on after it
	Failures    uint32
	Redelivered bool
	Expires     time.Time // in this queue
	NotBefore   time.Time // if it is scheduled or retrying
}

func waiting(f queue.Found) Waiting {
	w := Waiting{
		Message: f.Message, Cursor: fmt.Sprintf("%d-%d", f.Lane, f.Seq), Failures: f.Failures, Redelivered: f.Delivered,
		Expires: timeOf(f.At),
	}
	if f.Lane == store.Delayed {
		w.Expires, w.NotBefore = time.Time{}, w.Expires
	} else if f.NotBefore > message.Now() {
		w.NotBefore = timeOf(f.NotBefore)
	}
	return w
}

// Browse passes a queue's waiting messages to visit, in the order of delivery and the scheduled last, until it
// returns false. It starts after a cursor, unless that is empty, and changes nothing.
func (a *Admin) Browse(ctx context.Context, name string, f Filter, cursor string, visit func(Waiting) bool) error {
	q, match, err := a.pick(name, f)
	if err != nil {
		return err
	}
	w := q.Walk()
	if cursor != "" {
		var after store.Entry
		if _, err := fmt.Sscanf(cursor, "%d-%d", &after.Lane, &after.Seq); err != nil {
			return failf(Invalid, "%.50q is not a cursor: give one that a browse has returned", cursor)
		}
		w.Skip(after.Lane, after.Seq)
	}
	for !w.Done() && ctx.Err() == nil {
		found, err := w.Next(match)
		if err != nil {
			return q.walkError(err)
		}
		for _, f := range found {
			if !visit(waiting(f)) {
				return nil
			}
		}
	}
	return ctx.Err()
}

func (a *Admin) pick(name string, f Filter) (*Queue, func(*message.Message) bool, error) {
	q, err := a.queue(name)
	if err != nil {
		return nil, nil, err
	}
	match, err := f.compile(a.vhost.broker.shared.Codecs)
	return q, match, cmp.Or(err, a.vhost.broker.await(q.Arrivals()))
}

func (q *Queue) walkError(err error) error {
	if errors.Is(err, queue.ErrDeleted) {
		return q.vhost.errNoQueue(q.name)
	}
	return err
}

// Job is some messages to be taken out of a queue. Each goes atomically, so a job is safe to interrupt.
type Job struct {
	Filter
	Limit    int64            // no more than this many, unless it is zero
	Rate     float64          // no more than this many a second, unless it is zero
	Progress func(done int64) // optional
}

// Move moves messages to the end of another queue, with their delivery counts, and returns how many there were. The
// target's limit does not refuse them.
func (a *Admin) Move(ctx context.Context, from, to string, job Job) (int64, error) {
	target, err := a.queue(to)
	if err != nil {
		return 0, err
	}
	if target.hidden() && !target.subscription {
		return 0, failf(Invalid, "queue '%s' is the broker's own: name another", to)
	}
	if target.name == a.vhost.queueName(from) {
		return 0, failf(Invalid, "messages cannot be moved to the queue that they are in: name another")
	}
	return a.run(ctx, from, job, func(d queue.Departure) []successor {
		m := *d.Message
		if !target.hidden() {
			m.Exchange, m.RoutingKey = "", target.name
		}
		return []successor{{message: &m, attempts: d.Entry.Attempts, targets: []*Queue{target}}}
	})
}

// Remove deletes messages for good, and returns how many there were.
func (a *Admin) Remove(ctx context.Context, name string, job Job) (int64, error) {
	return a.run(ctx, name, job, func(queue.Departure) []successor { return nil })
}

// Redrive sends dead letters back to the queues that they came from, for a fresh round of deliveries, and returns
// how many there were. It leaves other messages, and those whose queue is gone.
func (a *Admin) Redrive(ctx context.Context, name string, job Job) (int64, error) {
	q, match, err := a.pick(name, job.Filter)
	if err != nil {
		return 0, err
	}
	origins := map[string]*Queue{}
	returnable := func(m *message.Message) bool {
		origin, _ := lastDeath(m)
		if origins[origin] == nil {
			origins[origin] = a.vhost.queue(origin)
		}
		return origins[origin] != nil && origins[origin] != q && match(m)
	}
	return q.takeOut(ctx, returnable, job, func(d queue.Departure) []successor {
		m, death := *d.Message, d.Message.Extra.Deaths[0]
		m.Exchange, m.RoutingKey, m.Arrived = death.Exchange, death.RoutingKey, message.Now()
		return []successor{{message: &m, targets: []*Queue{origins[death.Queue]}}}
	})
}

// Bury dead-letters messages for a reason, where the queue's settings say, and returns how many there were. What
// has nowhere to go is kept in UnroutedQueue, unless it is to expire and the settings would have it deleted.
func (a *Admin) Bury(ctx context.Context, name string, reason message.Reason, job Job) (int64, error) {
	q, match, err := a.pick(name, job.Filter)
	if err != nil {
		return 0, err
	}
	router := &route.Router[*Queue]{Codecs: a.vhost.broker.shared.Codecs}
	return q.takeOut(ctx, match, job, func(d queue.Departure) []successor {
		if reason == message.Expired && !q.Settings().KeepsExpired(d.Entry.Home == queue.Durable) {
			return nil
		}
		d.Reason, d.Cause = reason, "by an administrator"
		return []successor{q.deadLetter(d, router)}
	})
}

// Prioritize gives messages another priority, behind those that have it, and returns how many there were.
func (a *Admin) Prioritize(ctx context.Context, name string, priority uint8, job Job) (int64, error) {
	q, match, err := a.pick(name, job.Filter)
	if err != nil {
		return 0, err
	}
	if highest := q.Settings().MaxPriority; int64(priority) > highest {
		return 0, failf(Invalid, "queue '%s' has priorities up to %d: give one of those, or raise its max_priority", q.name, highest)
	}
	return q.takeOut(ctx, match, job, func(d queue.Departure) []successor {
		m := *d.Message
		m.Priority = priority
		return []successor{{message: &m, attempts: d.Entry.Attempts, targets: []*Queue{q}}}
	})
}

func (a *Admin) run(ctx context.Context, name string, job Job, next func(queue.Departure) []successor) (int64, error) {
	q, match, err := a.pick(name, job.Filter)
	if err != nil {
		return 0, err
	}
	return q.takeOut(ctx, match, job, next)
}

// takeOut replaces each matching message by its successors, a page at a time. It stops if one of their queues has
// been deleted.
func (q *Queue) takeOut(
	ctx context.Context, match func(*message.Message) bool, job Job, next func(queue.Departure) []successor,
) (done int64, err error) {
	limit, step, began := cmp.Or(job.Limit, math.MaxInt64), int64(math.MaxInt32), time.Now()
	if len(job.IDs) > 0 {
		limit = min(limit, int64(len(job.IDs)))
	}
	if job.Rate > 0 {
		step = int64(max(1, min(job.Rate/10, math.MaxInt32)))
	}
	for w := q.Walk(); err == nil && done < limit && !w.Done(); {
		if job.Rate > 0 {
			err = q.vhost.broker.sleep(ctx, time.Until(began.Add(time.Duration(float64(done)/job.Rate*float64(time.Second)))))
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		var taken []queue.Departure
		taken, err = w.Take(match, int(min(step, limit-done)))
		moved, moveErr := q.replaceAll(ctx, taken, next)
		if done, err = done+moved, cmp.Or(q.walkError(err), moveErr); job.Progress != nil {
			job.Progress(done)
		}
	}
	return done, err
}

// replaceAll carries out departures that a walk has taken, and waits until that is durable.
func (q *Queue) replaceAll(ctx context.Context, taken []queue.Departure, next func(queue.Departure) []successor) (int64, error) {
	if len(taken) == 0 {
		return 0, nil
	}
	successors := map[*queue.Entry][]successor{}
	for _, d := range taken {
		successors[d.Entry] = next(d)
		for _, s := range successors[d.Entry] {
			if len(s.targets) == 0 { // the broker has stopped
				q.PutBack(taken)
				return 0, errStopped
			}
			if target := s.targets[0]; q.vhost.queue(target.name) != target {
				q.PutBack(taken)
				return 0, q.vhost.errNoQueue(target.name)
			}
		}
	}
	written := make(chan struct{})
	q.transfer(taken, func(d queue.Departure) []successor { return successors[d.Entry] }, func() {
		q.Gone(taken)
		close(written)
	})
	select {
	case <-written:
		return int64(len(taken)), nil
	case <-q.vhost.broker.stopping:
		return 0, errStopped
	case <-ctx.Done():
		return int64(len(taken)), ctx.Err() // the page is finished all the same
	}
}

func (b *Broker) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-b.stopping:
		return errStopped
	}
}

// DeadLetterGroup counts the dead letters in a queue that came from one origin for one reason.
type DeadLetterGroup struct {
	Origin string    `json:"origin"`
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	Latest time.Time `json:"latest"`
	Gone   bool      `json:"gone"` // the origin has been deleted, so they cannot be sent back
}

// DeadLetters reads a whole queue, and returns its groups of dead letters, the largest first.
func (a *Admin) DeadLetters(ctx context.Context, name string) (groups []DeadLetterGroup, err error) {
	index := map[[2]string]int{}
	err = a.Browse(ctx, name, Filter{}, "", func(w Waiting) bool {
		if origin, reason := lastDeath(w.Message); reason != "" && origin != a.vhost.queueName(name) {
			i, known := index[[2]string{origin, reason}]
			if !known {
				i, index[[2]string{origin, reason}] = len(groups), len(groups)
				groups = append(groups, DeadLetterGroup{Origin: origin, Reason: reason, Gone: a.vhost.queue(origin) == nil})
			}
			groups[i].Count++
			groups[i].Latest = timeOf(w.Message.Arrived)
		}
		return true
	})
	slices.SortStableFunc(groups, func(a, b DeadLetterGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups, err
}
