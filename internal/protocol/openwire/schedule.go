package openwire

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

const (
	schedulePrefix = "AMQ_SCHEDULED_"
	delayProperty  = schedulePrefix + "DELAY"
	timeProperty   = schedulePrefix + "TIME"
	periodProperty = schedulePrefix + "PERIOD"
	repeatProperty = schedulePrefix + "REPEAT"
	cronProperty   = schedulePrefix + "CRON"
	jobProperty    = "scheduledJobId"

	maxDelayMillis = 100 * 365 * 24 * 3600 * 1000
)

var schedulerManagement = message.Destination{Name: "ActiveMQ.Scheduler.Management", Topic: true}

// readSchedule sets a message's delivery time and repeats from its properties.
func readSchedule(m *message.Message, properties []byte) (err error) {
	if !bytes.Contains(properties, []byte(schedulePrefix)) {
		return nil
	}
	number := func(name string, least, most int64) int64 {
		value, _ := wire.Lookup(properties, name)
		n, ok := wholeNumber(value)
		if value != nil && (!ok || n < least || n > most) {
			err = messageFormat.errorf("%s cannot be %.50s: it must be a whole number from %d to %d",
				name, fmt.Sprint(value), least, most)
		}
		return n
	}
	now := message.Now()
	delay := time.Duration(number(delayProperty, 0, maxDelayMillis)) * time.Millisecond
	at := message.Time(number(timeProperty, 0, int64(now)+maxDelayMillis))
	period := time.Duration(number(periodProperty, 0, maxDelayMillis)) * time.Millisecond
	repeat := number(repeatProperty, -1, math.MaxInt32)
	value, _ := wire.Lookup(properties, cronProperty)
	cron, isText := value.(string)
	switch {
	case err != nil:
		return err
	case value != nil && !isText:
		return messageFormat.errorf("%s must be a string", cronProperty)
	case at != 0 && (delay != 0 || cron != ""):
		return messageFormat.errorf("%s excludes %s and %s: keep one", timeProperty, delayProperty, cronProperty)
	}
	m.Arrived, m.DeliverAt = now, max(at, now.Add(delay))
	if cron != "" || repeat != 0 {
		extra := m.Extras()
		extra.Schedule = &message.Schedule{Period: period, Left: repeat, Cron: cron, Delay: delay, Repeat: repeat}
		m.Extra = &extra
	}
	return nil
}

// markReleased replaces the schedule of a message whose time has come with its job's id, so that a consumer that
// passes the message on does not schedule it again.
func markReleased(fields *[]message.Field, job uint64) {
	for _, name := range []string{delayProperty, timeProperty, periodProperty, repeatProperty, cronProperty} {
		take(fields, name)
	}
	put(fields, jobProperty, "ID:pabal-job-"+strconv.FormatUint(job, 10))
}
