package openwire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"reflect"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/activemq"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

func converted(id uint64, n *message.Neutral) *message.Message {
	m := &message.Message{ID: id, Format: message.OpenWire, Arrived: 77}
	m.Properties, m.Body = Codec{}.Encode(m, n)
	return m
}

func stored(w wire.Message) *message.Message {
	return &message.Message{Format: message.OpenWire, Properties: w.AppendStored(nil), Body: w.Content}
}

func TestNeutralFormSurvives(t *testing.T) {
	fields := []message.Field{{Name: "이름", Value: "파발🐎"}, {Name: "n", Value: int16(7)}}
	for _, want := range []message.Neutral{
		{Kind: message.BytesBody, Bytes: []byte{0, 1}},
		{Kind: message.TextBody, Bytes: []byte("日本語\x00😀")},
		{Kind: message.MapBody, Map: fields},
		{Kind: message.StreamBody, Stream: []any{true, message.Char('x'), "😀"}},
		{Kind: message.ObjectBody, Bytes: []byte{0xAC, 0xED}},
		{Kind: message.NoBody},
	} {
		want.MessageID, want.CorrelationID, want.Type, want.Timestamp = "ID:1", "c", "t", 5
		want.AppID, want.ContentType, want.ContentEncoding = "app", "a/b", "e"
		want.ReplyTo = message.Destination{Name: "r", Topic: true, Temporary: true}
		want.Properties = append(fields[:2:2], message.Field{Name: "JMSXGroupSeq", Value: int32(3)})
		if got, err := (Codec{}).Decode(converted(1, &want)); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestPropertiesAndHeadersForSelectors(t *testing.T) {
	m := converted(1, &message.Neutral{MessageID: "m", Type: "t", UserID: "u", Properties: []message.Field{{Name: "a", Value: 1.5}}})
	m.Persistent = true
	m.Extra = &message.Extra{Deaths: []message.Death{{Reason: message.Expired, Expires: 9}}}
	for name, want := range map[string]any{
		"JMSMessageID": "ID:m", "JMSType": "t", "JMSTimestamp": int64(77), "JMSXUserID": "u", "JMSXGroupSeq": int32(0),
		"a": 1.5, "JMSCorrelationID": nil, "missing": nil,
		"originalExpiration": int64(9), "originalDeliveryMode": "NON_PERSISTENT",
		"dlqDeliveryFailureCause": "java.lang.Throwable: Message Expired. Expiration:9",
	} {
		if got, ok := (Codec{}).Property(m, name); got != want || ok != (want != nil) {
			t.Errorf("%s is %v, %v; want %v", name, got, ok, want)
		}
	}
}

func TestBrokerMadeIDsAreStableAndUnique(t *testing.T) {
	idOf := func(m *message.Message) any {
		id, _ := Codec{}.Property(m, "JMSMessageID")
		return id
	}
	seen := map[any]bool{}
	for _, id := range []uint64{1, 2, 1 << 16, 1<<16 + 1, 1<<62 + 1} {
		got := idOf(converted(id, &message.Neutral{}))
		if seen[got] || got != idOf(converted(id, &message.Neutral{})) {
			t.Errorf("message %d has the id %v", id, got)
		}
		seen[got] = true
	}
	repeat := converted(1, &message.Neutral{})
	repeat.ID, repeat.Extra = 3, &message.Extra{Job: 1, Occurrence: 2}
	if seen[idOf(repeat)] {
		t.Errorf("a repeat has the id %v", idOf(repeat))
	}
}

func TestAClaimedUserIsOnlyAProperty(t *testing.T) {
	n, err := Codec{}.Decode(stored(wire.Message{Kind: wire.TypeMessage, UserID: wire.Text("root")}))
	if err != nil || n.UserID != "" || !reflect.DeepEqual(n.Properties, []message.Field{{Name: "JMSXUserID", Value: "root"}}) {
		t.Errorf("got %+v, %v", n, err)
	}
}

func TestCompressedAndDamagedBodies(t *testing.T) {
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, err := z.Write(wire.EncodeText([]byte("hello")))
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	w := wire.Message{Kind: wire.TypeTextMessage, Compressed: true, Content: deflated.Bytes(), JMSType: wire.Text("kept")}
	if n, err := (Codec{}).Decode(stored(w)); err != nil || n.Kind != message.TextBody || string(n.Bytes) != "hello" {
		t.Errorf("compressed: %+v, %v", n, err)
	}
	w.Content = []byte("junk")
	if n, err := (Codec{}).Decode(stored(w)); err != nil || n.Kind != message.BytesBody || string(n.Bytes) != "junk" || n.Type != "kept" {
		t.Errorf("damaged: %+v, %v", n, err)
	}
}

func TestMembersOfAList(t *testing.T) {
	got, err := members(wire.Destination{Kind: wire.TypeQueue, Name: wire.Text("a, topic://b,,a,temp-queue://c,x://y")})
	want := []message.Destination{{Name: "a"}, {Name: "b", Topic: true}, {Name: "c", Temporary: true}, {Name: "x://y"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, name := range [][]byte{nil, []byte(" , "), bytes.Repeat([]byte("a,"), activemq.MaxMembers)} {
		if got, err := members(wire.Destination{Kind: wire.TypeQueue, Name: name}); err == nil {
			t.Errorf("%.20q gave %v", name, got)
		}
	}
}

func FuzzCodec(f *testing.F) {
	seed := converted(1, &message.Neutral{Kind: message.MapBody, Map: []message.Field{{Name: "a", Value: "b"}}, AppID: "x"})
	f.Add(seed.Properties, seed.Body)
	f.Fuzz(func(t *testing.T, properties, body []byte) {
		m := &message.Message{Format: message.OpenWire, Properties: properties, Body: body}
		Codec{}.Property(m, "a")
		n, err := Codec{}.Decode(m)
		if err != nil {
			return
		}
		if again, err := (Codec{}).Decode(converted(1, n)); err != nil || again.Kind != n.Kind {
			t.Fatalf("%+v became %+v, %v", n, again, err)
		}
	})
}
