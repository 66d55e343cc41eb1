//go:build interop

package cross_test

import (
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"
)

// awkwardMessagesArrive sends what AMQP 1.0 can express and another protocol cannot. None of it may block the queue.
func awkwardMessagesArrive(t *testing.T, from *party10, to protocol) {
	queue, long := "awkward."+to.name, strings.Repeat("파발", 40_000)
	messages := []*amqp.Message{
		{Value: amqp.UUID{1}},
		{Value: map[any]any{int32(1): []any{uint64(1 << 63)}, long: amqp.Symbol("s")}},
		{Value: []any{map[string]any{"nested": []int32{1}}}},
		{Data: [][]byte{{1}, {2}}, ApplicationProperties: map[string]any{"long": long, long: 1.5, "a\x00b\n": "\x00", "": uint8(1)}},
		{Data: [][]byte{{0xff}}, Properties: &amqp.MessageProperties{
			MessageID: long, CorrelationID: []byte{0xff}, Subject: &long, ReplyTo: new("/exchanges/x/y"), ContentType: new("text/plain"),
		}},
	}
	if to.name == "QpidJMS" { // it gets what was sent, and itself declines an array in a map, and a text that is none
		messages[2].Value = []any{map[string]any{"nested": []any{int32(1)}}}
		messages[len(messages)-1].Properties.ContentType = nil
	}
	sender, err := from.session.NewSender(from.ctx, queue, nil)
	must(t, err)
	for _, m := range messages {
		if m.Properties == nil {
			m.Properties = &amqp.MessageProperties{}
		}
		m.Header = &amqp.MessageHeader{}
		must(t, sender.Send(from.ctx, m, nil))
	}
	from.send(queue, letter{Text: "last"})
	receiver := to.connect(t)
	receiver.listen(queue, "")
	for range messages {
		receiver.receive()
	}
	if got := receiver.receive().Text; got != "last" {
		t.Errorf("got %.50q instead of the last", got)
	}
}
