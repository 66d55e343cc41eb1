package bridge

import (
	"context"
	"fmt"
	"time"
)

// Drain is a bridge that empties one queue of another broker into Pabal, and ends.
type Drain struct {
	From, To End
	Window   int
	// StallTimeout ends the drain when no message has moved for this long. What has never worked is not tried again.
	StallTimeout time.Duration
	// Report hears how things stand, once in each Interval.
	Report   func(Status)
	Interval time.Duration
}

// Run returns how many messages were moved, also when it fails.
func (d Drain) Run(ctx context.Context) (int64, error) {
	s := Spec{Name: "migrate", From: d.From, To: d.To, Window: d.Window}
	if err := s.checkSizes(); err != nil {
		return 0, err
	}
	if err := probe(ctx, s); err != nil {
		return 0, err
	}
	worked := false // the flow's goroutine's
	meter := newMeter(s, func(now Status) { worked = worked || now.State == Running })
	f := &flow{Spec: s, meter: meter, dialler: dialler{onBlocked: meter.block}, draining: true}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ended := make(chan error)
	go func() { ended <- f.run(ctx, func(error) bool { return worked }) }()
	tick := time.NewTicker(d.Interval)
	defer tick.Stop()
	for moved, movedAt := int64(0), time.Now(); ; {
		select {
		case err := <-ended:
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return meter.status().Moved, err
		case <-tick.C:
		}
		now := meter.status()
		d.Report(now)
		if now.Moved > moved {
			moved, movedAt = now.Moved, time.Now()
		} else if time.Since(movedAt) > d.StallTimeout {
			stop(fmt.Errorf("no message has moved for %v: %s", d.StallTimeout, whyStuck(now)))
		}
	}
}

// probe looks at the source first, so that a misspelt name leaves no queue at the target.
func probe(ctx context.Context, s Spec) error {
	c, err := dialler{sockets: ctx, onBlocked: func(string) {}}.open(ctx, s, s.From.URL, func(c client) error {
		_, err := c.empty()
		return err
	})
	if err == nil {
		c.close()
	}
	return at(s.From, err)
}

func whyStuck(s Status) string {
	switch s.State {
	case Starting:
		return "a broker does not answer"
	case Running:
		return "the queue has messages that it keeps for another consumer; stop that one"
	}
	return s.LastError
}
