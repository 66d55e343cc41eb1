package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestDirectAndFanout(t *testing.T) {
	c := start(t)
	c.bound("a", "amq.direct", "a", nil)
	c.bound("b", "amq.direct", "b", nil)
	c.bound("a", "amq.fanout", "ignored", nil)
	c.bound("b", "amq.fanout", "", nil)
	c.route("amq.direct", "a", text("direct"))
	c.route("amq.fanout", "x", text("fanout"))
	c.must(c.QueueUnbind("a", "a", "amq.direct", nil))
	c.route("amq.direct", "a", text("unbound"))
	c.drain("a", "direct", "fanout")
	c.drain("b", "fanout")
}

func TestTopic(t *testing.T) {
	c := start(t)
	matches := map[string][]string{
		"#":     {"", "a", "a.b", "a..b", "a.>"},
		"*":     {"a"},
		"a.*.b": {"a..b"},
		"a.#.b": {"a.b", "a..b"},
		"a.>":   {"a.>"},
	}
	for pattern := range matches {
		c.bound(pattern, "amq.topic", pattern, nil)
	}
	for _, key := range matches["#"] {
		c.route("amq.topic", key, text(key))
	}
	for pattern, keys := range matches {
		c.drain(pattern, keys...)
	}
}

func TestHeaders(t *testing.T) {
	c := start(t)
	c.bound("all", "amq.headers", "", amqp.Table{"a": int32(1), "b": "x", "x-ignored": 1})
	c.bound("any", "amq.headers", "", amqp.Table{"x-match": "any", "a": int32(1), "b": "x"})
	c.bound("none", "amq.headers", "", amqp.Table{"x-match": "any"})
	c.bound("present", "amq.headers", "", amqp.Table{"b": nil})
	c.bound("with-x", "amq.headers", "", amqp.Table{"x-match": "all-with-x", "x-a": true})
	c.route("amq.headers", "", withHeaders("both", amqp.Table{"a": int64(1), "b": "x"}))
	c.route("amq.headers", "", withHeaders("one", amqp.Table{"a": int32(1), "x-a": true}))
	c.route("amq.headers", "", withHeaders("other", amqp.Table{"b": "y"}))
	c.drain("all", "both")
	c.drain("any", "both", "one")
	c.drain("none")
	c.drain("present", "both", "other")
	c.drain("with-x", "one")

	c.must(c.QueueUnbind("any", "", "amq.headers", amqp.Table{"b": "x", "a": int32(1), "x-match": "any"}))
	c.route("amq.headers", "", withHeaders("unbound", amqp.Table{"a": int32(1)}))
	c.drain("any")
	refused(t, c.QueueBind("all", "", "amq.headers", false, amqp.Table{"x-match": "most"}), 406, "x-match", "most")
}

func TestExchangeGraphGivesOneCopy(t *testing.T) {
	c := start(t)
	for _, name := range []string{"top", "left", "right"} {
		c.exchange(name, "fanout", nil)
	}
	c.must(c.ExchangeDeclare("bottom", "fanout", true, false, true, false, nil))
	for _, edge := range [][2]string{{"top", "left"}, {"top", "right"}, {"left", "bottom"}, {"right", "bottom"}, {"bottom", "top"}} {
		c.must(c.ExchangeBind(edge[1], "", edge[0], false, nil))
	}
	c.bound("q", "bottom", "", nil)
	c.route("top", "", text("once"))
	c.must(c.ExchangeUnbind("bottom", "", "left", false, nil))
	c.route("left", "", text("cut off"))
	c.drain("q", "once")

	c.must(c.Publish("bottom", "", false, false, text("internal")))
	c.expectClose(403, "internal exchange 'bottom'")
}

func TestCCAndBCC(t *testing.T) {
	c := start(t)
	for _, name := range []string{"to", "cc", "bcc"} {
		c.queue(name, nil)
	}
	c.route("", "to", withHeaders("m", amqp.Table{"CC": []any{"cc", "to"}, "BCC": []any{"bcc"}}))
	for _, name := range []string{"to", "cc", "bcc"} {
		if d := c.get(name); d.RoutingKey != "to" || d.Headers["CC"] == nil || d.Headers["BCC"] != nil {
			t.Errorf("%s got the key %q and the headers %v", name, d.RoutingKey, d.Headers)
		}
		c.drain(name)
	}
	c.must(c.Publish("", "to", false, false, withHeaders("m", amqp.Table{"CC": "cc"})))
	c.expectClose(406, "CC")
}

func TestMandatoryAndAlternateExchange(t *testing.T) {
	c := start(t)
	c.exchange("e", "direct", amqp.Table{"alternate-exchange": "amq.fanout"})
	returns := c.NotifyReturn(make(chan amqp.Return, 2))
	c.must(c.Confirm(false))
	mandatory := func(body string) {
		confirmation, err := c.PublishWithDeferredConfirm("e", "k", true, false, withHeaders(body, amqp.Table{"h": "v"}))
		c.must(err)
		equal(t, "the confirm", confirmation.Wait(), true)
	}
	mandatory("returned")
	equal(t, "the number of returns before the confirm", len(returns), 1)
	r := receive(t, returns)
	if r.ReplyCode != 312 || r.ReplyText != "NO_ROUTE" || r.Exchange != "e" || r.RoutingKey != "k" ||
		string(r.Body) != "returned" || r.Headers["h"] != "v" {
		t.Errorf("got %+v", r)
	}

	c.bound("rest", "amq.fanout", "", nil)
	mandatory("caught")
	equal(t, "the number of returns", len(returns), 0)
	c.drain("rest", "caught")

	c.must(c.Publish("missing", "", false, false, text("m")))
	c.expectClose(404, "no exchange 'missing'")
}
