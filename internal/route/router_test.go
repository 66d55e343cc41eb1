package route

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
)

// routed returns the queues that m reaches, sorted and joined by spaces.
func routed(r *Router[string], e *Exchange[string], m *message.Message) string {
	queues := r.Route(e, m, nil)
	slices.Sort(queues)
	return strings.Join(queues, " ")
}

func routeKey(e *Exchange[string], key string, more ...string) string {
	return routed(&Router[string]{}, e, &message.Message{RoutingKey: key, Extra: &message.Extra{Keys: more}})
}

func exchange(kind Kind, bindings ...Binding[string]) *Exchange[string] {
	e := NewExchange[string](kind)
	for _, b := range bindings {
		e.Bind(&b)
	}
	return e
}

func to(key, queue string) Binding[string] { return Binding[string]{Key: key, Queue: queue} }

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("routed to %q, want %q", got, want)
	}
}

func TestDirectKeysAreNotPatterns(t *testing.T) {
	e := exchange(Direct, to("a", "1"), to("a", "2"), to("#", "3"), to("", "4"))
	expect(t, routeKey(e, "a"), "1 2")
	expect(t, routeKey(e, "b"), "")
	expect(t, routeKey(e, "#"), "3")
	expect(t, routeKey(e, ""), "4")
}

func TestOneCopyAcrossBindingsAndExtraKeys(t *testing.T) {
	e := exchange(Topic, to("a.b", "1"), to("a.*", "1"), to("#", "1"), to("cc", "2"), to("*.bcc", "2"), to("x", "3"))
	expect(t, routeKey(e, "a.b", "cc", "y.bcc"), "1 2")
}

func TestDiamondsAndCycles(t *testing.T) {
	bottom := exchange(Fanout, to("ignored", "1"))
	left := exchange(Fanout, Binding[string]{Exchange: bottom}, to("", "2"))
	right := exchange(Direct, Binding[string]{Key: "k", Exchange: bottom}, to("k", "2"), to("other", "3"))
	top := exchange(Fanout, Binding[string]{Exchange: left}, Binding[string]{Exchange: right})
	bottom.Bind(&Binding[string]{Exchange: top})
	bottom.Bind(&Binding[string]{Exchange: bottom})
	expect(t, routeKey(top, "k"), "1 2")
}

func TestAlternate(t *testing.T) {
	refuse := func(*message.Message) bool { return false }
	e := exchange(Direct, to("a", "1"),
		Binding[string]{Key: "dead-end", Exchange: exchange(Fanout)},
		Binding[string]{Key: "filtered", Queue: "2", Filter: refuse})
	alternate := exchange(Topic, to("*", "spare"))
	e.SetAlternate(alternate)
	alternate.SetAlternate(e)
	expect(t, routeKey(e, "a"), "1")
	expect(t, routeKey(e, "b"), "spare")
	expect(t, routeKey(e, "b", "a"), "1")
	expect(t, routeKey(e, "filtered"), "spare")
	expect(t, routeKey(e, "dead-end"), "")
	expect(t, routeKey(e, "two.words"), "")
	e.SetAlternate(nil)
	expect(t, routeKey(e, "b"), "")
}

func TestRouteSkipsQueuesAlreadyListed(t *testing.T) {
	var r Router[string]
	got := r.Route(exchange(Fanout, to("", "1"), to("", "2")), &message.Message{}, []string{"2", "0"})
	expect(t, strings.Join(got, " "), "2 0 1")
}

func TestBindingsAreKnownByPointer(t *testing.T) {
	e, first, twin := exchange(Direct), new(to("a", "1")), new(to("a", "1"))
	e.Bind(first)
	e.Bind(first)
	e.Unbind(twin)
	expect(t, routeKey(e, "a"), "1")
	e.Unbind(first)
	expect(t, routeKey(e, "a"), "")
}

// properties is a codec whose every message has the same properties.
type properties struct {
	message.Codec
	values map[string]any
}

func (p properties) Property(_ *message.Message, name string) (any, bool) {
	v, ok := p.values[name]
	return v, ok
}

var headerCodecs = message.Codecs{0: properties{values: map[string]any{
	"s": "x", "n": int32(7), "f": float32(1.5), "b": true, "void": nil, "raw": []byte("x"),
	"list": []any{int8(1), "x"}, "table": []message.Field{{Name: "k", Value: int16(1)}},
}}}

func TestHeaders(t *testing.T) {
	type fields = map[string]any
	for _, c := range []struct {
		fields fields
		want   string
	}{
		{fields{}, "all"},
		{fields{"s": "x", "b": true}, "all any"},
		{fields{"s": "x", "b": false}, "any"},
		{fields{"s": "y", "missing": "x"}, ""},
		{fields{"s": nil, "void": nil}, "all any"},
		{fields{"missing": nil}, ""},
		{fields{"n": int64(7), "f": 1.5, "s": []byte("x"), "raw": "x"}, "all any"},
		{fields{"n": "7", "f": int32(1), "b": "true", "void": false, "list": true}, ""},
		{fields{"list": []any{int64(1), "x"}, "table": []message.Field{{Name: "k", Value: int32(1)}}}, "all any"},
		{fields{"list": []any{int64(1)}, "table": []message.Field{{Name: "j", Value: int32(1)}}}, ""},
	} {
		var list []message.Field
		for name, value := range c.fields {
			list = append(list, message.Field{Name: name, Value: value})
		}
		e := exchange(Headers,
			Binding[string]{Headers: HeaderMatch{Fields: list}, Queue: "all"},
			Binding[string]{Headers: HeaderMatch{Any: true, Fields: list}, Queue: "any"})
		if got := routed(&Router[string]{Codecs: headerCodecs}, e, &message.Message{}); got != c.want {
			t.Errorf("%v: routed to %q, want %q", c.fields, got, c.want)
		}
	}
}

func TestKindsAsText(t *testing.T) {
	const text = `["direct","fanout","topic","headers"]`
	var kinds []Kind
	if err := json.Unmarshal([]byte(text), &kinds); err != nil || !slices.Equal(kinds, []Kind{Direct, Fanout, Topic, Headers}) {
		t.Fatalf("read %v, %v", kinds, err)
	}
	if written, err := json.Marshal(kinds); err != nil || string(written) != text {
		t.Errorf("wrote %s, %v", written, err)
	}
	if _, err := ParseKind("x-random"); err == nil || !strings.Contains(err.Error(), `"x-random": use direct`) {
		t.Errorf("an unknown kind gives %v", err)
	}
}
