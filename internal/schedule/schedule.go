// Package schedule works out when a delayed message, or the next of its repeats, is due.
package schedule

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
)

// maxRepeats bounds the copies that one message can ask for without a pause between them.
const maxRepeats = 100_000

// Start checks the delivery time and the schedule of a message that has just arrived. A time that has
// passed is none, and a cron expression gives the first one.
func Start(m *message.Message) error {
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

// Next returns the schedule after a release, and its next time; or nil if that was the last. Times that
// were missed while the broker was down are not made up in a burst.
func Next(s message.Schedule, due, now message.Time) (*message.Schedule, message.Time) {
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
