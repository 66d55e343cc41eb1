package amqp091

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
	"github.com/pabal-mq/pabal/internal/route"
)

const noStreams = "stream queues are not supported"

// argument is one of a queue's x- arguments.
type argument struct {
	setting string // the policy setting that it stands for, if any
	allowed string // completes "it must be"
	parse   func(wire.Value) (value any, ok bool)
}

var queueArguments = map[string]argument{
	"x-message-ttl":      milliseconds("ttl", 0),
	"x-expires":          milliseconds("remove_unused_after", 1),
	"x-consumer-timeout": milliseconds("consumer_timeout", 1),

	"x-max-length":       whole("max_messages", "of at least 0", 0, math.MaxInt64),
	"x-max-length-bytes": whole("max_bytes", "of at least 0", 0, math.MaxInt64),
	"x-max-priority":     whole("max_priority", "from 0 to 255", 0, math.MaxUint8),
	"x-overflow": choice("overflow", map[string]any{
		"drop-head": policy.DropOldest, "reject-publish": policy.Refuse, "reject-publish-dlx": policy.RefuseDeadLetter,
	}),

	"x-dead-letter-exchange":    text("dead_letter_exchange"),
	"x-dead-letter-routing-key": text("dead_letter_routing_key"),
	"x-delivery-limit": {"delivery_limit", "a whole number, or -1 for no limit", func(v wire.Value) (any, bool) {
		redeliveries, ok := v.Int()
		if redeliveries < 0 || redeliveries == math.MaxInt64 {
			return policy.Unlimited, ok
		}
		return redeliveries + 1, ok
	}},

	"x-single-active-consumer": {"single_active_consumer", "true or false", func(v wire.Value) (any, bool) {
		flag, ok := v.Any().(bool)
		return flag, ok
	}},
	"x-queue-type": choice("", map[string]any{"classic": nil, "quorum": nil}),
}

func whole(setting, limits string, low, high int64) argument {
	return argument{setting, "a whole number " + limits, func(v wire.Value) (any, bool) {
		n, ok := v.Int()
		return n, ok && low <= n && n <= high
	}}
}

func milliseconds(setting string, low int64) argument {
	allowed := fmt.Sprintf("a whole number of milliseconds from %d to %d", low, maxMilliseconds)
	return argument{setting, allowed, func(v wire.Value) (any, bool) {
		n, ok := v.Int()
		return time.Duration(n) * time.Millisecond, ok && low <= n && n <= maxMilliseconds
	}}
}

func text(setting string) argument {
	return argument{setting, "a string of at most 255 bytes", func(v wire.Value) (any, bool) { return v.Text() }}
}

func choice(setting string, meanings map[string]any) argument {
	return argument{setting, "one of " + strings.Join(slices.Sorted(maps.Keys(meanings)), ", "), func(v wire.Value) (any, bool) {
		word, _ := v.Text()
		meaning, ok := meanings[word]
		return meaning, ok
	}}
}

// queueSpec translates a declaration. It also returns the x- arguments that it does not know, which RabbitMQ
// accepts too: most of them tune or place one of its queue types.
func queueSpec(m *wire.QueueDeclare) (spec broker.QueueSpec, unknown []string, err error) {
	spec = broker.QueueSpec{
		Name: m.Queue, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete,
		Arguments: map[string]string{"x-queue-type": "classic"},
	}
	invalid := func(name, why string) error {
		return wire.PreconditionFailed.Errorf("invalid arg '%s' for queue '%.80s': %s", name, m.Queue, why)
	}
	for key, value := range m.Arguments.All() {
		name := string(key)
		a, known := queueArguments[name]
		switch {
		case name == "x-max-age" || strings.HasPrefix(name, "x-stream-"):
			return spec, nil, invalid(name, noStreams)
		case known:
			meaning, ok := a.parse(value)
			if !ok || a.setting != "" && spec.Settings.Set(a.setting, meaning) != nil {
				return spec, nil, invalid(name, "it must be "+a.allowed)
			}
			spec.Arguments[name] = fmt.Sprint(value.Any())
		case strings.HasPrefix(name, "x-"):
			unknown = append(unknown, name)
		}
	}
	if m.Arguments.Get("x-dead-letter-routing-key") != nil && m.Arguments.Get("x-dead-letter-exchange") == nil {
		return spec, nil, invalid("x-dead-letter-routing-key", "it needs x-dead-letter-exchange")
	}
	if spec.Arguments["x-queue-type"] == "quorum" && (!m.Durable || m.Exclusive || m.AutoDelete) {
		return spec, nil, invalid("x-queue-type", "a quorum queue must be durable, and neither exclusive nor auto-delete")
	}
	return spec, unknown, nil
}

func exchangeSpec(m *wire.ExchangeDeclare) (spec broker.ExchangeSpec, err error) {
	spec = broker.ExchangeSpec{
		Name: m.Exchange, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal,
		Delayed: m.Type == "x-delayed-message",
	}
	kind, ok := m.Type, true
	if spec.Delayed {
		if kind, ok = m.Arguments.Get("x-delayed-type").Text(); !ok {
			return spec, wire.PreconditionFailed.Errorf("an x-delayed-message exchange needs the argument x-delayed-type")
		}
	}
	if spec.Kind, err = route.ParseKind(kind); err != nil {
		return spec, wire.PreconditionFailed.Errorf("%v", err)
	}
	if alternate := m.Arguments.Get("alternate-exchange"); alternate != nil {
		if spec.Alternate, ok = alternate.Text(); !ok {
			return spec, wire.PreconditionFailed.Errorf("invalid arg 'alternate-exchange': it must be a string")
		}
	}
	return spec, nil
}

func headerMatch(arguments wire.Table) (match route.HeaderMatch, err error) {
	given := cmp.Or(arguments.Get("x-match").Any(), any("all"))
	word, _ := given.(string)
	mode, withX := strings.CutSuffix(word, "-with-x")
	if match.Any = mode == "any"; !match.Any && mode != "all" {
		return match, wire.PreconditionFailed.Errorf("invalid x-match '%.50v': it must be all, any, all-with-x or any-with-x", given)
	}
	for key, value := range arguments.All() {
		if name := string(key); name != "x-match" && (withX || !strings.HasPrefix(name, "x-")) {
			match.Fields = append(match.Fields, message.Field{Name: name, Value: neutralValue(value)})
		}
	}
	return match, nil
}
