package openwire

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
)

// take removes a field from a list, and returns its value.
func take(fields *[]message.Field, name string) (any, bool) {
	i := slices.IndexFunc(*fields, func(f message.Field) bool { return f.Name == name })
	if i < 0 {
		return nil, false
	}
	value := (*fields)[i].Value
	*fields = slices.Delete(*fields, i, i+1)
	return value, true
}

// put adds a field to a list, in place of any of its name.
func put(fields *[]message.Field, name string, value any) {
	take(fields, name)
	*fields = append(*fields, message.Field{Name: name, Value: value})
}

// takeString is take for a field that holds text. One of another type is given as Go prints it.
func takeString(fields *[]message.Field, name string) string {
	if value, _ := take(fields, name); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// putString is put, unless the value is empty.
func putString(fields *[]message.Field, name, value string) {
	if value != "" {
		put(fields, name, value)
	}
}

// wholeNumber converts a property as JMS's getLongProperty does.
func wholeNumber(value any) (int64, bool) {
	switch v := value.(type) {
	case int8:
		return int64(v), true
	case int16:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	case string:
		number, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64)
		return number, err == nil
	}
	return 0, false
}

// deathProperties returns what ActiveMQ adds to a dead letter, or nil if m is none.
func deathProperties(m *message.Message) []message.Field {
	if m.Extra == nil || len(m.Extra.Deaths) == 0 {
		return nil
	}
	death := &m.Extra.Deaths[0]
	fields := []message.Field{
		{Name: "dlqDeliveryFailureCause", Value: causeOf(death)},
		{Name: "originalExpiration", Value: int64(death.Expires)},
	}
	if m.Persistent && !death.Persistent {
		put(&fields, "originalDeliveryMode", "NON_PERSISTENT")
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
