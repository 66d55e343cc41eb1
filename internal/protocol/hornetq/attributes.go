package hornetq

import (
	"cmp"
	"errors"

	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
)

func set(flag *bool) bool { return flag != nil && *flag }

func positive[T int32 | int64](number *T) bool { return number != nil && *number > 0 }

// settingsOf returns what a queue's attributes mean. One that Pabal does not have is refused, unless it is at its default.
func settingsOf(a *wire.Attributes) (settings policy.Layer, err error) {
	for _, attribute := range []struct {
		name string
		used bool
	}{
		{"purge-on-no-consumers", set(a.PurgeOnNoConsumers)},
		{"non-destructive", set(a.NonDestructive)},
		{"consumers-before-dispatch", positive(a.ConsumersBeforeDispatch)},
		{"delay-before-dispatch", positive(a.DelayBeforeDispatch)},
		{"group-rebalance", set(a.GroupRebalance)},
		{"group-buckets", a.GroupBuckets != nil && *a.GroupBuckets >= 0},
		{"group-first-key", a.GroupFirstKey != ""},
		{"auto-delete", set(a.AutoDelete)},
		{"ring-size", a.RingSize != nil && *a.RingSize >= 0},
		{"enabled", a.Enabled != nil && !*a.Enabled},
	} {
		if attribute.used {
			return nil, illegalState.errorf("Pabal has no queue attribute %s: leave it out, and see docs/core.md for what a policy can do", attribute.name)
		}
	}
	if a.MaxConsumers != nil && *a.MaxConsumers >= 0 {
		err = settings.Set("max_consumers", *a.MaxConsumers)
	}
	if set(a.Exclusive) {
		err = errors.Join(err, settings.Set("single_active_consumer", true))
	}
	if set(a.LastValue) || a.LastValueKey != "" {
		err = errors.Join(err, settings.Set("last_value_key", cmp.Or(a.LastValueKey, lastValueProperty)))
	}
	return settings, err
}
