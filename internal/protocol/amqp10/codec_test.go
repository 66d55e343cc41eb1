package amqp10

import (
	"bytes"
	"reflect"
	"strconv"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
)

func decode(t *testing.T, payload []byte) *message.Neutral {
	t.Helper()
	var w wire.Message
	if err := new(wire.Coder).ReadMessage(payload, &w, true); err != nil {
		t.Fatal(err)
	}
	n, err := Codec{}.Decode(&message.Message{Properties: payload[w.AnnotationsAt:w.BodyAt], Body: payload[w.BodyAt:]})
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func encode(n *message.Neutral) []byte {
	properties, body := Codec{}.Encode(&message.Message{RoutingKey: "q"}, n)
	return append(properties, body...)
}

func TestTheNeutralFormComesBack(t *testing.T) {
	values := []any{nil, true, int8(1), int16(2), int32(3), int64(4), float32(5), 6.0, "s", message.Char('파'), []byte{7}, message.Time(8)}
	fields := []message.Field{{Name: "x-own", Value: "header"}}
	for i, value := range values {
		fields = append(fields, message.Field{Name: strconv.Itoa(i), Value: value})
	}
	for _, n := range []message.Neutral{
		{Kind: message.NoBody, MessageID: "ID:AMQP_UUID:00000000-0000-0000-0000-000000000001", CorrelationID: "ID:AMQP_ULONG:7"},
		{Kind: message.TextBody, Bytes: []byte("파발"), MessageID: "ID:AMQP_BINARY:00FF", CorrelationID: "ID:AMQP_STRING:ID:AMQP_ULONG:7"},
		{Kind: message.TextBody, Bytes: []byte("{}"), ContentType: "application/json", ReplyTo: message.Destination{Name: "/queue/odd"}},
		{Kind: message.BytesBody, Bytes: []byte("a"), ContentType: "text/plain", ReplyTo: message.Destination{Name: "a::b"}},
		{Kind: message.ObjectBody, Bytes: []byte{0xac, 0xed}, ReplyTo: message.Destination{Name: "t", Topic: true, Temporary: true}},
		{Kind: message.MapBody, Map: fields, Properties: fields, Type: "t", UserID: "u", AppID: "a", Timestamp: 1},
		{Kind: message.StreamBody, Stream: append(values, fields, []any{"nested"})},
	} {
		if got := decode(t, encode(&n)); !reflect.DeepEqual(*got, n) {
			t.Errorf("\n got %+v\nwant %+v", *got, n)
		}
	}
}

func TestWhatJMSHasNoKindForIsPassedOnAsBytes(t *testing.T) {
	deep := any(nil)
	for range wire.MaxDepth + 1 {
		deep = []any{deep}
	}
	for _, payload := range [][]byte{body(int32(7)), body(deep), body("\xff"), []byte("\x00\x53\x77\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40")} {
		if n := decode(t, payload); n.Kind != message.BytesBody || !bytes.Equal(n.Bytes, payload) {
			t.Errorf("%q became %+v", payload, n)
		}
	}
}

func TestDataSectionsAreJoined(t *testing.T) {
	payload := []byte("\x00\x53\x75\xa0\x01a\x00\x53\x75\xa0\x01b\x00\x53\x78\x40")
	before := string(payload)
	if n := decode(t, payload); string(n.Bytes) != "ab" || string(payload) != before {
		t.Errorf("got %q, and left %q", n.Bytes, payload)
	}
}

// FuzzCodec checks that whatever is accepted converts, and that the result is a sound message.
func FuzzCodec(f *testing.F) {
	fields := []message.Field{{Name: "x-n", Value: []any{int32(1)}}}
	f.Add(encode(&message.Neutral{Kind: message.MapBody, Map: fields, Properties: fields, ReplyTo: message.Destination{Name: "r"}}))
	f.Add(encode(&message.Neutral{Kind: message.StreamBody, Stream: []any{"a"}, MessageID: "ID:AMQP_ULONG:1"}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var w wire.Message
		if new(wire.Coder).ReadMessage(payload, &w, true) != nil {
			return
		}
		for _, name := range []string{"JMSMessageID", "JMSTimestamp", "x-n"} {
			Codec{}.Property(&message.Message{Properties: payload[w.AnnotationsAt:w.BodyAt]}, name)
		}
		decode(t, encode(decode(t, payload)))
	})
}
