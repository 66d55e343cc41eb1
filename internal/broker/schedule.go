package broker

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
)

// maxRepeats bounds the copies that one message can ask for without a pause between them.
const maxRepeats = 100_000

// MaxMilliseconds bounds a delay or a time to live that a client gives as a number: ten years, as on RabbitMQ.
const MaxMilliseconds = 315_360_000_000

// DelayedUntil reads the header x-delay, and returns zero for no delay. It takes any number, or one in a string, as
// clients of RabbitMQ's plugin send all of them.
func DelayedUntil(value any) (message.Time, error) {
	delay, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	switch {
	case err != nil || !(delay <= MaxMilliseconds):
		return 0, fault.New(fault.Invalid, "the header x-delay must be a number of milliseconds up to %d", MaxMilliseconds)
	case delay <= 0:
		return 0, nil
	}
	return message.Now() + message.Time(delay), nil
}

// startSchedule checks the delivery time and the schedule of a message that has just arrived. A time that has
// passed is none, and a cron expression gives the first one.
func startSchedule(m *message.Message) error {
	s := m.Extras().Schedule
	switch {
	case s == nil:
		if m.DeliverAt <= m.Arrived {
			m.DeliverAt = 0
		}
		return nil
	case s.Period < 0 || s.Delay < 0:
		return fault.New(fault.Invalid, "a schedule's period and delay cannot be negative")
	case s.Period < time.Millisecond && (min(s.Left, s.Repeat) < 0 || max(s.Left, s.Repeat) > maxRepeats):
		return fault.New(fault.Invalid, "a schedule without a period can repeat at most %d times: give it a period", maxRepeats)
	case s.Cron == "":
		m.DeliverAt = max(m.DeliverAt, m.Arrived)
		return nil
	}
	at, err := nextCron(s.Cron, m.Arrived)
	m.DeliverAt, s.Left = at.Add(s.Delay), s.Repeat
	return err
}

func nextCron(expression string, after message.Time) (message.Time, error) {
	const remedy = "give five fields: minute, hour, day of the month, month and day of the week"
	if len(strings.Fields(expression)) != 5 || strings.Contains(expression, "=") {
		return 0, fault.New(fault.Invalid, "the cron expression %.100q is wrong: %s", expression, remedy)
	}
	schedule, err := cron.ParseStandard(expression)
	if err != nil {
		return 0, fault.New(fault.Invalid, "the cron expression %.100q is wrong (%.100v): %s", expression, err, remedy)
	}
	next := schedule.Next(time.UnixMilli(int64(after)))
	if next.IsZero() {
		return 0, fault.New(fault.Invalid, "the cron expression %.100q names no time in the next five years", expression)
	}
	return message.Time(next.UnixMilli()), nil
}

// following returns the schedule after a release, and its next time; or nil if that was the last. Times that
// were missed while the broker was down are not made up in a burst.
func following(s message.Schedule, due, now message.Time) (*message.Schedule, message.Time) {
	if s.Left != 0 {
		s.Left = max(s.Left-1, -1)
		if next := due.Add(s.Period); next >= now {
			return &s, next
		}
		return &s, now.Add(s.Period)
	}
	if s.Cron == "" {
		return nil, 0
	}
	at, err := nextCron(s.Cron, now)
	if err != nil {
		return nil, 0
	}
	s.Left = s.Repeat
	return &s, at.Add(s.Delay)
}

// release routes a delayed message whose time has come, and a copy back to the delayed lane if it repeats. Its time
// to live starts now, unless its expiry is fixed or it was only waiting for a redelivery.
func (q *Queue) release(d *queue.Departure, router *route.Router[*Queue]) ([]successor, error) {
	m, now := *d.Message, message.Now()
	m.DeliverAt = 0
	if d.Entry.Failures > 0 && q.kind != schedulerKind {
		return q.into(successor{message: &m, attempts: d.Entry.Attempts})
	}
	extra := m.Extras()
	if extra.Job == 0 {
		extra.Job = m.ID
	}
	extra.Occurrence++
	var repeats []successor
	if extra.Schedule != nil {
		again, job := m, extra
		if job.Schedule, again.DeliverAt = following(*extra.Schedule, d.Entry.At, now); job.Schedule != nil {
			again.Extra = &job
			repeats = append(repeats, successor{message: &again, extra: true})
		}
	}
	extra.Schedule, m.Extra = nil, &extra
	if m.Expires != 0 && !extra.FixedExpiry {
		m.Expires += now - m.Arrived
	}
	m.Arrived = now
	if q.kind != schedulerKind {
		return q.into(append(repeats, successor{message: &m, attempts: d.Entry.Attempts})...)
	}
	repeats, err := q.into(repeats...)
	if err != nil {
		return nil, err
	}
	released, err := q.routeReleased(d, &m, router)
	return append(repeats, released...), err
}

// routeReleased routes a message that has waited in the scheduler. Only now do its queues see its duplicate key. One for
// which there is no queue ends, as it would have without the delay, unless it is a dead letter or its exchange has gone.
func (q *Queue) routeReleased(d *queue.Departure, m *message.Message, router *route.Router[*Queue]) ([]successor, error) {
	r := routing{vhost: q.vhost, router: router, message: m, inside: true}
	targets, err := r.find(func() error { return r.byEnvelope(false) })
	dead := len(m.Extra.Deaths) > 0
	s := successor{message: m, targets: targets, fresh: m.Extra.Occurrence == 1 && !dead}
	if len(targets) == 0 && err == nil && !dead {
		d.Fate = queue.FateUnroutable
		return []successor{s}, nil
	}
	return q.vhost.orUnrouted(s)
}
