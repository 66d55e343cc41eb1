package console

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/phrase"
	"github.com/pabal-mq/pabal/internal/policy"
)

// settingGroup is a part of the form for a queue or a policy.
type settingGroup struct {
	Title    string
	Settings []setting
	Open     bool
}

type setting struct {
	Name, Hint string
	Value      string
	Inherited  string // what is in force if it stays empty
}

// emptyName is how the form writes a setting whose value is the empty name, as that of the default exchange is.
const emptyName = `""`

func describeSettings(l phrase.Language) []settingGroup {
	s := func(name, hint string) setting { return setting{Name: name, Hint: hint} }
	return []settingGroup{
		{Title: l.Say("Retries and dead letters"), Open: true, Settings: []setting{
			s("delivery_limit", l.Say("Deliveries before a failing message is dead-lettered.")),
			s("dead_letter_queue", l.Say("The queue that takes dead letters.")),
			s("redelivery_delay", l.Say("The pause after the first failure, such as 5s.")),
			s("redelivery_multiplier", l.Say("Each further pause is this much longer.")),
			s("redelivery_max_delay", l.Say("The longest pause.")),
			s("redelivery_jitter", l.Say("The share, from 0 to 1, by which a pause varies.")),
			s("dead_letter_exchange", l.Say("An exchange for dead letters, in place of a queue.")),
			s("dead_letter_routing_key", l.Say("Their key on that exchange.")),
		}},
		{Title: l.Say("Limits"), Settings: []setting{
			s("max_messages", l.Say("How many messages may wait.")),
			s("max_bytes", l.Say("How much may wait, such as 500MiB.")),
			s("overflow", "refuse, block, drop-oldest, refuse-dead-letter"),
			s("memory_high", l.Say("What it keeps in memory while it has consumers.")),
			s("memory_low", l.Say("What it keeps in memory while it has none.")),
		}},
		{Title: l.Say("Durability"), Settings: []setting{
			s("always_persistent", l.Say("If true, a durable queue keeps every message across a restart, also those sent as transient.")),
		}},
		{Title: l.Say("Expiry"), Settings: []setting{
			s("ttl", l.Say("The longest that a message lives, such as 1h.")),
			s("default_ttl", l.Say("For messages whose sender gave no time to live.")),
			s("forced_ttl", l.Say("Replaces the sender's time to live.")),
			s("on_expiry", "redirect, redirect-persistent, delete"),
			s("expiry_queue", l.Say("The queue that takes expired messages.")),
			s("remove_unused_after", l.Say("Deletes the queue, with its messages, after so long without a consumer.")),
			s("remove_idle_after", l.Say("Deletes the queue after so long empty and unused.")),
		}},
		{Title: l.Say("Consumers"), Settings: []setting{
			s("max_consumers", l.Say("Further consumers are refused.")),
			s("single_active_consumer", l.Say("If true, one consumer gets everything until it leaves.")),
			s("consumer_timeout", l.Say("How long a delivery may stay unacknowledged.")),
			s("max_pending", l.Say("How many messages one consumer may hold.")),
			s("resume_factor", l.Say("It gets more when it is down to this share of those.")),
		}},
		{Title: l.Say("Priority and duplicates"), Settings: []setting{
			s("max_priority", l.Say("Higher priorities go first, up to this one.")),
			s("last_value_key", l.Say("A property. Only the latest message for each value is kept.")),
			s("duplicate_key", l.Say("A property. A message that repeats a value is dropped.")),
			s("duplicate_window", l.Say("How many of those values are remembered.")),
		}},
	}
}

// settingGroups returns the form, filled with some settings or with what was just posted.
func (v *visit) settingGroups(own admin.Settings, inForce []policy.Source) []settingGroup {
	groups := describeSettings(v.Language)
	for g := range groups {
		for i := range groups[g].Settings {
			s := &groups[g].Settings[i]
			if value, set := own[s.Name]; set && value == "" {
				s.Value = emptyName
			} else if set {
				s.Value = text(value)
			} else if at := slices.IndexFunc(inForce, func(source policy.Source) bool { return source.Name == s.Name }); at >= 0 {
				s.Inherited = inForce[at].Value
			}
			s.Value = v.Typed(s.Name, s.Value)
			groups[g].Open = groups[g].Open || s.Value+s.Inherited != ""
		}
	}
	return groups
}

// settings returns those that the form has filled in, and those of the old ones for which it had no field.
func (v *visit) settings(old admin.Settings) admin.Settings {
	settings := admin.Settings{}
	for _, name := range policy.Names() {
		switch value := v.field(name); {
		case !v.r.Form.Has(name) && old[name] != nil:
			settings[name] = old[name]
		case value == emptyName:
			settings[name] = ""
		case value != "":
			settings[name] = value
		}
	}
	return settings
}
