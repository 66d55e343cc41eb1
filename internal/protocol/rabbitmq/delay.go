package rabbitmq

import (
	"fmt"
	"strconv"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
)

// DelayedUntil reads the header x-delay, and returns zero for no delay. It takes any number, or one in a string, as
// clients of RabbitMQ's plugin send all of them.
func DelayedUntil(value any) (message.Time, error) {
	delay, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	switch {
	case err != nil || !(delay <= message.MaxMilliseconds):
		return 0, fault.New(fault.Invalid, "the header x-delay must be a number of milliseconds up to %d", message.MaxMilliseconds)
	case delay <= 0:
		return 0, nil
	}
	return message.Now() + message.Time(delay), nil
}
