// Package bridge moves messages between Pabal and RabbitMQ, ActiveMQ or Artemis, at least once.
//
// A bridge is a client of two brokers, and speaks the same protocol to both, so it converts nothing. One that runs in a
// broker reaches that through a pipe, and "pabal migrate" runs the same code over two sockets. One goroutine takes a
// batch, sends it, waits for the confirms and then acknowledges; the source fills the rest of the window meanwhile.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second

	maxBatchBytes = 1 << 20 // a target may hold all of a batch in memory until it commits
	countEvery    = time.Second

	// A source is drained when it has been silent for idleTime and then empty, so many times in a row. One look could
	// overtake a message that has left the queue and not yet reached the socket.
	idleTime   = 100 * time.Millisecond
	emptyLooks = 3
)

// flow is a bridge at work. Only its meter is for other goroutines.
type flow struct {
	Spec
	*meter
	dialler
	draining bool // it ends when the source is empty

	source, target client
	subscribed     bool
	held           []delivery // taken from the source, and not confirmed
	cautious       bool       // one of those has failed, so they go singly: a retry then doubles none
	counted        time.Time
}

// run works until ctx ends, the source is drained, or retry says that a failure is final.
func (f *flow) run(ctx context.Context, retry func(error) bool) error {
	sockets, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	// A batch that is on its way gets a moment to be confirmed, so that a stop seldom doubles it.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeTimeout, cut) })()
	f.sockets = sockets
	defer f.dropTarget()
	defer f.dropSource()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		before := f.status().Moved
		err := f.work(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		f.fail(err)
		if !retry(err) {
			return err
		}
		if f.status().Moved > before {
			pause = firstPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *flow) work(ctx context.Context) error {
	if err := f.connect(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if len(f.held) == 0 {
			f.setRunning()
			if err := f.take(ctx); err != nil || len(f.held) == 0 {
				return err
			}
		}
		if err := f.forward(); err != nil {
			return err
		}
	}
	return nil
}

// connect opens what is not open. The source is given up while the target cannot be reached, so that other consumers
// may have its messages. It is kept while the target merely refuses, since each return of a message may count towards
// a delivery limit.
func (f *flow) connect(ctx context.Context) error {
	if f.source != nil && f.source.Err() != nil {
		f.dropSource()
	}
	if f.target != nil && f.target.Err() != nil {
		f.dropTarget()
	}
	if f.From.Queue == "" && !f.subscribed { // a topic keeps nothing until then
		if err := f.openSource(ctx); err != nil {
			return err
		}
	}
	if err := f.openTarget(ctx); err != nil {
		f.dropSource()
		return err
	}
	return f.openSource(ctx)
}

func (f *flow) openTarget(ctx context.Context) (err error) {
	if f.target == nil {
		f.target, err = f.open(ctx, f.Spec, f.To.URL, client.produce)
	}
	return f.atTarget(err)
}

func (f *flow) openSource(ctx context.Context) (err error) {
	if f.source == nil {
		f.source, err = f.open(ctx, f.Spec, f.From.URL, func(c client) error {
			if f.target != nil && c.identity() != "" && c.identity() == f.target.identity() && f.destination().place() == f.From.place() {
				return errors.New("the source is the target itself: name another broker")
			}
			return c.consume()
		})
		f.subscribed = f.subscribed || err == nil && f.From.Queue == ""
	}
	return f.atSource(err)
}

func (f *flow) dropSource() {
	if f.source != nil {
		f.source.close()
	}
	f.source, f.held, f.cautious = nil, nil, false
	f.setInFlight(0)
}

func (f *flow) dropTarget() {
	if f.target != nil {
		f.target.close()
	}
	f.target = nil
}

func (f *flow) atSource(err error) error { return at(f.From, err) }
func (f *flow) atTarget(err error) error { return at(f.destination(), err) }

func at(e End, err error) error {
	if err != nil {
		return fmt.Errorf("%v: %w", e, err)
	}
	return nil
}

// take waits for a message, and holds it with those that have come behind it. It holds none if there will be no more.
func (f *flow) take(ctx context.Context) error {
	wait := countEvery
	if f.draining {
		wait = idleTime
	}
	for looks := 0; looks < emptyLooks; {
		if err := f.count(); err != nil {
			return err
		}
		select {
		case p := <-f.source.deliveries():
			f.gather(p)
			return nil
		case <-time.After(wait):
		case <-f.source.Done():
			return f.atSource(context.Cause(f.source))
		case <-f.target.Done():
			return f.atTarget(context.Cause(f.target))
		case <-ctx.Done():
			return nil
		}
		if f.draining {
			empty, err := f.source.empty()
			looks++
			if err != nil {
				return f.atSource(err)
			} else if !empty {
				looks = 0
			}
		}
	}
	if len(f.source.deliveries()) > 0 {
		return f.take(ctx)
	}
	return nil
}

func (f *flow) gather(first delivery) {
	f.held, f.cautious = []delivery{first}, false
	for bytes := first.size(); len(f.held) < f.Window/2 && bytes < maxBatchBytes && len(f.source.deliveries()) > 0; {
		p := <-f.source.deliveries()
		f.held, bytes = append(f.held, p), bytes+p.size()
	}
	f.setInFlight(len(f.held))
}

// count keeps the figure of the source's backlog fresh, if its protocol has one.
func (f *flow) count() error {
	source, counts := f.source.(counter)
	if !counts || time.Since(f.counted) < countEvery {
		return nil
	}
	n, err := source.ready()
	f.counted = time.Now()
	if err == nil {
		f.setWaiting(n + int64(len(f.source.deliveries())))
	}
	return f.atSource(err)
}

// forward sends what is held, and acknowledges what the target has stored.
func (f *flow) forward() error {
	batch := f.held
	if f.cautious {
		batch = batch[:1]
	}
	refused, err := f.target.send(batch)
	stored := slices.DeleteFunc(slices.Clone(batch), func(p delivery) bool { return slices.Contains(refused, p) })
	f.held, f.cautious = slices.Concat(refused, f.held[len(batch):]), f.cautious || err != nil
	if len(stored) == 0 {
		return f.atTarget(err)
	}
	f.addMoved(len(stored), len(f.held))
	return cmp.Or(f.atSource(f.source.acknowledge(stored, len(refused) == 0)), f.atTarget(err))
}
