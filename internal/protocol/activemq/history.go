package activemq

import (
	"strconv"

	"github.com/pabal-mq/pabal/internal/message"
)

// DeathProperties returns what ActiveMQ adds to a dead letter, or nil if m is none.
func DeathProperties(m *message.Message) []message.Field {
	if m.Extra == nil || len(m.Extra.Deaths) == 0 {
		return nil
	}
	death := &m.Extra.Deaths[0]
	fields := []message.Field{
		{Name: "dlqDeliveryFailureCause", Value: causeOf(death)},
		{Name: "originalExpiration", Value: int64(death.Expires)},
	}
	if m.Persistent && !death.Persistent {
		message.Put(&fields, "originalDeliveryMode", "NON_PERSISTENT")
	}
	return fields
}

func causeOf(death *message.Death) string {
	const throwable = "java.lang.Throwable: "
	switch {
	case death.Cause != "":
		return death.Cause
	case death.Reason == message.Expired:
		return throwable + "Message Expired. Expiration:" + strconv.FormatInt(int64(death.Expires), 10)
	case death.Reason == message.DeliveryLimit:
		return throwable + "Delivery exceeds the delivery limit of queue '" + death.Queue + "'"
	case death.Reason == message.OverLimit:
		return throwable + "Queue '" + death.Queue + "' was at its limit"
	default:
		return throwable + "Rejected by a consumer of queue '" + death.Queue + "'"
	}
}
