package config

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

// sections lists the arrays of tables that define something in a virtual host.
var sections = []struct {
	key  string
	read func(*table, *broker.VHostDefinitions)
}{
	{"policy", readPolicy},
	{"queue", readQueue},
	{"topic", readTopic},
	{"alias", readAlias},
	{"exchange", readExchange},
	{"binding", readBinding},
	{"subscription", readSubscription},
	{"virtual_topic", readVirtualTopic},
	{"composite", readComposite},
}

// readDefinitions checks each definition by itself. Whether they fit together is for the broker to say.
func readDefinitions(top *table) broker.Definitions {
	all := broker.Definitions{broker.DefaultVHost: {}}
	top.each("vhost", func(t *table) { all[t.required("name")] = &broker.VHostDefinitions{} })
	for _, section := range sections {
		top.each(section.key, func(t *table) {
			name := t.text("vhost", broker.DefaultVHost)
			if all[name] == nil {
				t.failf("vhost", "there is no virtual host %.64q: add a [[vhost]] with that name", name)
				all[name] = &broker.VHostDefinitions{}
			}
			section.read(t, all[name])
		})
	}
	return all
}

func readPolicy(t *table, d *broker.VHostDefinitions) {
	p := policy.Policy{
		ApplyTo: policy.Scope(t.choice("apply_to", string(policy.All), string(policy.Queues), string(policy.Topics),
			string(policy.ClassicQueues), string(policy.QuorumQueues))),
		Rank:           t.integer("rank"),
		InheritNothing: t.flag("inherit_nothing", false),
	}
	if text, isRegexp := t.either("pattern", "regexp"); isRegexp {
		p.Regexp = text
	} else {
		p.Pattern = text
	}
	p.Name, p.Settings = t.text("name", p.Pattern+p.Regexp), readLayer(t)
	_, err := policy.Compile([]policy.Policy{p})
	t.check("regexp", err)
	d.Policies = append(d.Policies, p)
}

func readLayer(t *table) (layer policy.Layer) {
	for _, name := range policy.Names() {
		if text, ok := t.scalar(name); ok {
			t.check(name, layer.Set(name, text))
		}
	}
	return layer
}

func readSelector(t *table) string {
	text := t.text("selector", "")
	if text != "" {
		_, err := selector.Compile(text)
		t.check("selector", err)
	}
	return text
}

func readQueue(t *table, d *broker.VHostDefinitions) {
	d.Queues = append(d.Queues, broker.QueueDefinition{
		Name: t.required("name"), Selector: readSelector(t), Settings: readLayer(t),
	})
}

func readTopic(t *table, d *broker.VHostDefinitions) {
	d.Topics = append(d.Topics, broker.TopicDefinition{Name: t.required("name")})
}

func readAlias(t *table, d *broker.VHostDefinitions) {
	name, target := t.required("name"), readDestination(t)
	d.Aliases = append(d.Aliases, broker.Alias{Name: name, Target: target.Name, Topic: target.Topic})
}

func readExchange(t *table, d *broker.VHostDefinitions) {
	name := t.required("name")
	kind, _ := route.ParseKind(t.choice("type", "direct", "fanout", "topic", "headers"))
	d.Exchanges = append(d.Exchanges, broker.ExchangeSpec{
		Name: name, Kind: kind, Alternate: t.text("alternate", ""),
		Internal: t.flag("internal", false), Delayed: t.flag("delayed", false),
	})
}

func readBinding(t *table, d *broker.VHostDefinitions) {
	b := broker.BindingSpec{
		Exchange: t.required("exchange"), Key: t.text("key", ""), Selector: readSelector(t),
		Headers: route.HeaderMatch{Any: t.flag("any_header", false), Fields: readHeaders(t)},
	}
	if name, isExchange := t.either("queue", "to_exchange"); isExchange {
		b.ToExchange = name
	} else {
		b.Queue = name
	}
	if (b.Headers.Any || b.Headers.Fields != nil) && !matchesHeaders(d, b.Exchange) {
		t.failf("headers", "headers and any_header need an exchange of type \"headers\"; on %.64q, use a selector", b.Exchange)
	}
	d.Bindings = append(d.Bindings, b)
}

func matchesHeaders(d *broker.VHostDefinitions, exchange string) bool {
	return exchange == "amq.headers" || exchange == "amq.match" ||
		slices.ContainsFunc(d.Exchanges, func(e broker.ExchangeSpec) bool { return e.Name == exchange && e.Kind == route.Headers })
}

// readHeaders keeps names and values as they are written: they are the application's, not settings.
func readHeaders(t *table) (fields []message.Field) {
	value, present := t.get("headers")
	values, ok := value.(map[string]any)
	if present && !ok {
		t.failf("headers", "headers must be a table: write headers = { name = \"value\" }")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch values[name].(type) {
		case string, bool, int64, float64:
			fields = append(fields, message.Field{Name: name, Value: values[name]})
		default:
			t.failf("headers", "the header %.64q must be one string, number or boolean; put a name with a dot in quotes", name)
		}
	}
	return fields
}

func readSubscription(t *table, d *broker.VHostDefinitions) {
	d.Subscriptions = append(d.Subscriptions, broker.SubscriptionDefinition{
		ClientID: t.required("client_id"), Name: t.required("name"), Topic: t.required("topic"),
		Selector: readSelector(t), NoLocal: t.flag("no_local", false),
	})
}

func readVirtualTopic(t *table, d *broker.VHostDefinitions) {
	d.VirtualTopics = append(d.VirtualTopics, broker.VirtualTopic{
		Topics: t.text("topics", ""), Prefix: t.text("prefix", ""), Postfix: t.text("postfix", ""),
		SelectorAware: t.flag("selector_aware", false),
	})
}

func readComposite(t *table, d *broker.VHostDefinitions) {
	c := broker.Composite{Destination: readDestination(t), ForwardOnly: t.flag("forward_only", true)}
	t.each("to", func(to *table) {
		c.To = append(c.To, broker.Forward{Destination: readDestination(to), Selector: readSelector(to), Exclusive: to.flag("exclusive", false)})
	})
	d.Composites = append(d.Composites, c)
}

func readDestination(t *table) message.Destination {
	name, topic := t.either("queue", "topic")
	return message.Destination{Name: name, Topic: topic}
}
