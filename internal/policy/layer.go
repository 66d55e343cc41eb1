package policy

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Layer is some settings, each by its name and in its canonical text. That form is stored, and is comparable.
// Build one with Set.
type Layer map[string]string

// setting describes one name: which values it takes, and where they go.
type setting struct {
	allowed string
	parse   func(text string) (canonical string, ok bool)
	apply   func(s *Settings, canonical string)
	lower   func(a, b string) string // for a limit, which of two values is the stricter
}

var settings = map[string]setting{
	"redelivery_delay":      duration(0, func(s *Settings) *time.Duration { return &s.RedeliveryDelay }),
	"redelivery_multiplier": number(1, 1000, func(s *Settings) *float64 { return &s.RedeliveryMultiplier }),
	"redelivery_max_delay":  timeLimit(0, func(s *Settings) *time.Duration { return &s.RedeliveryMaxDelay }),
	"redelivery_jitter":     number(0, 1, func(s *Settings) *float64 { return &s.RedeliveryJitter }),
	"delivery_limit":        countLimit(1, func(s *Settings) *int64 { return &s.DeliveryLimit }),

	"dead_letter_queue":       name(func(s *Settings, v string) { s.DeadLetterQueue = v }),
	"dead_letter_exchange":    name(func(s *Settings, v string) { s.DeadLetterExchange = &v }),
	"dead_letter_routing_key": name(func(s *Settings, v string) { s.DeadLetterRoutingKey = &v }),

	"ttl":          timeLimit(0, func(s *Settings) *time.Duration { return &s.TTL }),
	"default_ttl":  timeLimit(0, func(s *Settings) *time.Duration { return &s.DefaultTTL }),
	"forced_ttl":   timeLimit(0, func(s *Settings) *time.Duration { return &s.ForcedTTL }),
	"on_expiry":    choice(func(s *Settings) *OnExpiry { return &s.OnExpiry }, Redirect, RedirectPersistent, Delete),
	"expiry_queue": name(func(s *Settings, v string) { s.ExpiryQueue = v }),

	"max_priority": count(0, 255, func(s *Settings) *int64 { return &s.MaxPriority }),

	"always_persistent": flag(func(s *Settings) *bool { return &s.AlwaysPersistent }),

	"max_messages": countLimit(0, func(s *Settings) *int64 { return &s.MaxMessages }),
	"max_bytes":    sizeLimit(func(s *Settings) *int64 { return &s.MaxBytes }),
	"overflow": choice(func(s *Settings) *Overflow { return &s.Overflow },
		Refuse, Block, DropOldest, RefuseDeadLetter),

	"memory_low":  size(func(s *Settings) *int64 { return &s.MemoryLow }),
	"memory_high": size(func(s *Settings) *int64 { return &s.MemoryHigh }),

	"max_pending":            countLimit(1, func(s *Settings) *int64 { return &s.MaxPending }),
	"resume_factor":          number(0, 1, func(s *Settings) *float64 { return &s.ResumeFactor }),
	"consumer_timeout":       timeLimit(time.Millisecond, func(s *Settings) *time.Duration { return &s.ConsumerTimeout }),
	"max_consumers":          countLimit(1, func(s *Settings) *int64 { return &s.MaxConsumers }),
	"single_active_consumer": flag(func(s *Settings) *bool { return &s.SingleActive }),

	"last_value_key":   name(func(s *Settings, v string) { s.LastValueKey = v }),
	"duplicate_key":    name(func(s *Settings, v string) { s.DuplicateKey = v }),
	"duplicate_window": count(1, 1_000_000, func(s *Settings) *int64 { return &s.DuplicateWindow }),

	"remove_unused_after": timeLimit(time.Millisecond, func(s *Settings) *time.Duration { return &s.RemoveUnusedAfter }),
	"remove_idle_after":   timeLimit(time.Millisecond, func(s *Settings) *time.Duration { return &s.RemoveIdleAfter }),
}

// exclusive pairs the settings of which only one can be in force.
var exclusive = map[string]string{"dead_letter_queue": "dead_letter_exchange", "dead_letter_exchange": "dead_letter_queue"}

// Names returns the name of every setting, sorted.
func Names() []string { return slices.Sorted(maps.Keys(settings)) }

// ErrUnknown is wrapped by the error for a name that is no setting.
var ErrUnknown = errors.New("unknown setting")

// ValueError reports a value that its setting does not take.
type ValueError struct {
	Name, Value string
	Allowed     string // completes "it must be"
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("%s cannot be %q: it must be %s", e.Name, e.Value, e.Allowed)
}

// Set checks a setting and adds it to the layer. The value is a string, a number, a bool or a time.Duration.
func (l *Layer) Set(name string, value any) error {
	name = strings.ToLower(strings.TrimSpace(name))
	s, ok := settings[name]
	if !ok {
		return fmt.Errorf("%w %q: the settings are %s", ErrUnknown, name, strings.Join(Names(), ", "))
	}
	text, single := textOf(value)
	canonical, ok := s.parse(strings.TrimSpace(text))
	if !ok || !single {
		return &ValueError{Name: name, Value: text, Allowed: s.allowed}
	}
	if _, excluded := (*l)[exclusive[name]]; excluded {
		return errors.New("dead_letter_queue and dead_letter_exchange exclude each other: keep one")
	}
	if *l == nil {
		*l = Layer{}
	}
	(*l)[name] = canonical
	return nil
}

// textOf prints a value, and reports whether it is a single one: not nil, a list or a table.
func textOf(value any) (text string, single bool) {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Float32, reflect.Float64: // without an exponent, so that a whole number reads as one
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	case reflect.Invalid, reflect.Slice, reflect.Map:
		return fmt.Sprint(value), false
	}
	return fmt.Sprint(value), true
}

// Must builds a layer from constants, and panics if one is wrong.
func Must(values map[string]any) Layer {
	var l Layer
	for name, value := range values {
		if err := l.Set(name, value); err != nil {
			panic(err)
		}
	}
	return l
}

// Decides says whether the layer has a setting, or one that excludes it.
func (l Layer) Decides(name string) bool {
	_, has := l[name]
	_, excludes := l[exclusive[name]]
	return has || excludes
}

// With returns a copy of the layer, with the settings of another in place of its own.
func (l Layer) With(over Layer) Layer {
	if len(l)+len(over) == 0 {
		return nil
	}
	merged := Layer{}
	maps.Copy(merged, l)
	for name, value := range over {
		delete(merged, exclusive[name])
		merged[name] = value
	}
	return merged
}
