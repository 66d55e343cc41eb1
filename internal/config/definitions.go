package config

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

// sections lists the arrays of tables that define something in a virtual host.
var sections = []struct {
	key  string
	read func(*table, *define.VHostDefinitions)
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
func readDefinitions(top *table) define.Definitions {
	all := define.Definitions{define.DefaultVHost: {}}
	top.each("vhost", func(t *table) { all[t.required("name")] = &define.VHostDefinitions{} })
	for _, section := range sections {
		top.each(section.key, func(t *table) {
			name := t.text("vhost", define.DefaultVHost)
			if all[name] == nil {
				t.failf("vhost", "there is no virtual host %.64q: add a [[vhost]] with that name", name)
				all[name] = &define.VHostDefinitions{}
			}
			section.read(t, all[name])
		})
	}
	return all
}

func readPolicy(t *table, d *define.VHostDefinitions) {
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

func readQueue(t *table, d *define.VHostDefinitions) {
	d.Queues = append(d.Queues, define.Queue{
		Name: t.required("name"), Selector: readSelector(t), Settings: readLayer(t),
	})
}

func readTopic(t *table, d *define.VHostDefinitions) {
	d.Topics = append(d.Topics, define.Topic{Name: t.required("name")})
}

func readAlias(t *table, d *define.VHostDefinitions) {
	name, target := t.required("name"), readDestination(t)
	d.Aliases = append(d.Aliases, define.Alias{Name: name, Target: target.Name, Topic: target.Topic})
}

func readExchange(t *table, d *define.VHostDefinitions) {
	name := t.required("name")
	kind, _ := route.ParseKind(t.choice("type", "direct", "fanout", "topic", "headers"))
	d.Exchanges = append(d.Exchanges, define.Exchange{
		Name: name, Kind: kind, Alternate: t.text("alternate", ""),
		Internal: t.flag("internal", false), Delayed: t.flag("delayed", false),
	})
}

func readBinding(t *table, d *define.VHostDefinitions) {
	b := define.Binding{
		Exchange: t.required("exchange"), Key: t.text("key", ""), Selector: readSelector(t),
		AnyHeader: t.flag("any_header", false), Headers: readHeaders(t),
	}
	if name, isExchange := t.either("queue", "to_exchange"); isExchange {
		b.ToExchange = name
	} else {
		b.Queue = name
	}
	if (b.AnyHeader || b.Headers != nil) && !matchesHeaders(d, b.Exchange) {
		t.failf("headers", "headers and any_header need an exchange of type \"headers\"; on %.64q, use a selector", b.Exchange)
	}
	d.Bindings = append(d.Bindings, b)
}

func matchesHeaders(d *define.VHostDefinitions, exchange string) bool {
	return exchange == "amq.headers" || exchange == "amq.match" ||
		slices.ContainsFunc(d.Exchanges, func(e define.Exchange) bool { return e.Name == exchange && e.Kind == route.Headers })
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

func readSubscription(t *table, d *define.VHostDefinitions) {
	d.Subscriptions = append(d.Subscriptions, define.Subscription{
		ClientID: t.required("client_id"), Name: t.required("name"), Topic: t.required("topic"),
		Selector: readSelector(t), NoLocal: t.flag("no_local", false),
	})
}

func readVirtualTopic(t *table, d *define.VHostDefinitions) {
	d.VirtualTopics = append(d.VirtualTopics, define.VirtualTopic{
		Topics: t.text("topics", ""), Prefix: t.text("prefix", ""), Postfix: t.text("postfix", ""),
		SelectorAware: t.flag("selector_aware", false),
	})
}

func readComposite(t *table, d *define.VHostDefinitions) {
	c := define.Composite{Destination: readDestination(t), ForwardOnly: t.flag("forward_only", true)}
	t.each("to", func(to *table) {
		c.To = append(c.To, define.Forward{Destination: readDestination(to), Selector: readSelector(to), Exclusive: to.flag("exclusive", false)})
	})
	d.Composites = append(d.Composites, c)
}

func readDestination(t *table) define.Destination {
	name, topic := t.either("queue", "topic")
	return define.Destination{Name: name, Topic: topic}
}
