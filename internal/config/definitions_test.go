package config

import (
	"reflect"
	"testing"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
)

const everyDefinition = `
vhost = [{name = "staging"}]
policy = [
  {pattern = "orders.>", apply_to = "queues", rank = 2, inherit_nothing = true, redelivery_delay = "1s"},
  {regexp = "^t", vhost = "staging", max_bytes = "1KiB"},
]
queue = [{name = "q", selector = "a > 1", max_messages = 100_000}]
exchange = [{name = "x", type = "headers", alternate = "amq.fanout", internal = true, delayed = true}]
binding = [
  {exchange = "x", queue = "q", any_header = true, headers = {Region = " EU", region = 7}},
  {exchange = "amq.topic", to_exchange = "x", key = "a.#", selector = "b = 2"},
]
subscription = [{client_id = "c", name = "s", topic = "t", selector = "c = 3", no_local = true}]
virtual_topic = [{topics = "E.>", prefix = "G.*.", postfix = ".in", selector_aware = true}]
composite = [
  {queue = "in", to = [{queue = "eu", selector = "d = 4"}, {topic = "seen"}]},
  {topic = "in", forward_only = false, to = [{queue = "eu"}]},
]`

func TestEveryDefinitionReachesTheBroker(t *testing.T) {
	eu := define.Destination{Name: "eu"}
	want := define.Definitions{
		"staging": {Policies: []policy.Policy{{Name: "^t", Regexp: "^t", ApplyTo: policy.All, Settings: policy.Layer{"max_bytes": "1024"}}}},
		"/": {
			Policies: []policy.Policy{{
				Name: "orders.>", Pattern: "orders.>", ApplyTo: policy.Queues, Rank: 2, InheritNothing: true, Settings: policy.Layer{"redelivery_delay": "1s"},
			}},
			Queues:    []define.Queue{{Name: "q", Selector: "a > 1", Settings: policy.Layer{"max_messages": "100000"}}},
			Exchanges: []define.Exchange{{Name: "x", Kind: route.Headers, Alternate: "amq.fanout", Internal: true, Delayed: true}},
			Bindings: []define.Binding{
				{Exchange: "x", Queue: "q", AnyHeader: true, Headers: define.Headers{
					{Name: "Region", Value: " EU"}, {Name: "region", Value: int64(7)},
				}},
				{Exchange: "amq.topic", ToExchange: "x", Key: "a.#", Selector: "b = 2"},
			},
			Subscriptions: []define.Subscription{{ClientID: "c", Name: "s", Topic: "t", Selector: "c = 3", NoLocal: true}},
			VirtualTopics: []define.VirtualTopic{{Topics: "E.>", Prefix: "G.*.", Postfix: ".in", SelectorAware: true}},
			Composites: []define.Composite{
				{Destination: define.Destination{Name: "in"}, ForwardOnly: true, To: []define.Forward{
					{Destination: eu, Selector: "d = 4"}, {Destination: define.Destination{Name: "seen", Topic: true}},
				}},
				{Destination: define.Destination{Name: "in", Topic: true}, To: []define.Forward{{Destination: eu}}},
			},
		},
	}
	got := load(t, file(everyDefinition)).Definitions
	for name := range want {
		if len(got) != len(want) || !reflect.DeepEqual(got[name], want[name]) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got[name], want[name])
		}
	}
}

var wrongDefinitions = map[string]string{
	"[[queue]]\nname = 'a'\n[[queue]]\nnamr = 'b'": `f.toml:4: unknown setting "namr" in [[queue]]; did you mean "name"?`,
	"\n[[queue]]":                             `f.toml:2: [[queue]] needs "name"`,
	"[queue]\nname = 'a'":                     `f.toml:1: queue must be a list of tables: write [[queue]]`,
	"[[queues]]\nname = 'a'":                  `f.toml:1: unknown setting "queues"; did you mean "queue"?`,
	"[[queue]]\nname = 'a'\nttl = 5":          `f.toml:3: ttl cannot be "5": it must be a time`,
	"[[queue]]\nname = 'a'\nselector = 'a >'": `f.toml:3: invalid selector`,
	"[[queue]]\nname = 'a'\nvhost = 'v'":      `f.toml:3: there is no virtual host "v"`,
	"queue = [{name = 'a'}, {name = 'a'}]":    `f.toml:1: queue "a": it is defined twice`,
	"[[queue]]\nname = 'amq.scheduled'":       `f.toml:2: the name 'amq.scheduled' is the broker's own`,
	"[[virtual_topic]]\n\nprefix = 'G'":       `f.toml:3: its prefix must end with a dot`,
	"[[vhost]]\nname='v'\n[[queue]]\nname='a'\n[[queue]]\nname='a'\nvhost='v'\n[[queue]]\nname='a'\nvhost='v'": `f.toml:8: virtual host "v": queue "a": it is defined twice`,
	"[[policy]]\nttl = '5s'":                              `f.toml:1: [[policy]] needs either "pattern" or "regexp"`,
	"[[policy]]\nregexp = '('":                            `f.toml:2: policy "(": error parsing regexp`,
	"[[policy]]\npattern = '>'\nrank = 'high'":            `f.toml:3: rank cannot be "high"`,
	"[[exchange]]\nname = 'x'\ntype = 'round'":            `f.toml:3: type cannot be "round"`,
	"[[exchange]]\nname = 'x'\ninternal = 1":              `f.toml:3: internal cannot be "1"`,
	"binding = [{exchange = 'amq.topic', queue = 'q'}]":   `f.toml:1: binding "amq.topic to q": define the queue "q" too`,
	"[[binding]]\nexchange='x'\nqueue='q'\nheaders={a=1}": `f.toml:4: binding "x to q": headers and any_header need an exchange of type "headers"`,
	"[[binding]]\nexchange='x'\nqueue='q'\nheaders.a.b=1": `f.toml:4: the header "a" must be one string`,
	"[[composite]]\nqueue='q'\nto=[\n{qeue='a'}]":         `f.toml:4: unknown setting "qeue" in "to" of [[composite]]; did you mean "queue"?`,
}

func TestWrongDefinitions(t *testing.T) {
	for text, want := range wrongDefinitions {
		refused(t, file(text), want)
	}
}
