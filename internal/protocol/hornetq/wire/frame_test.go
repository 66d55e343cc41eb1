package wire

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

func sampleMessage() Message {
	m := Message{ID: 1, Address: NewText("q"), Kind: BytesKind, Durable: true, Timestamp: 2, Priority: 4, Body: []byte{0xAB}}
	m.Properties.Put("n", int8(3))
	return m
}

const sampleHeaders = "0000000000000001 01 00000002 7100 00 04 01 0000000000000000 0000000000000002 04 01 00000001 00000002 6e00 0303"

var samples = []struct {
	version Version
	kind    Type
	packet  Packet
	fields  string // in hex, if the layout is one that differs between versions
}{
	{Correlated, TypeSend, &Send{sampleMessage(), true, 9}, "0000000e ab " + sampleHeaders + " 01 0000000000000009"},
	{Artemis2, TypeSend, &Send{sampleMessage(), true, NoCorrelation}, "0000000e ab " + sampleHeaders + " 01"},
	{Oldest, TypeSend, &Send{sampleMessage(), false, NoCorrelation}, "00000012 ab 00000046 " + sampleHeaders + " 00"},
	{Oldest, TypeNull, &Response{Correlation: NoCorrelation}, ""},
	{Correlated, TypeException, &Response{104, "한", 9}, "00000068 01 00000001 d55c 0000000000000009"},
	{Oldest, TypeMetadata, &Metadata{"123456789", "", true}, "00000009 0009 313233343536373839 00000000 01"},
	{Oldest, TypeMetadata, &Metadata{"파발 🐎\x00 and more", strings.Repeat("x", 5000), false}, ""},
	{Correlated, TypeReceive, &Receive{Message: sampleMessage(), Consumer: 1, Deliveries: 2}, ""},
	{Oldest, TypeReceiveLarge, &Receive{Message: Message{UUID: make([]byte, UUIDBytes)}, LargeBytes: 7}, ""},
	{Correlated, TypeSendChunk, &Chunk{Bytes: []byte{1}, TotalBytes: 5, Answer: true, Correlation: 3}, ""},
	{Oldest, TypeCreateSession, &CreateSession{Name: "s", Channel: 10, Version: 123, User: "u", XA: true, DefaultAddress: "a"}, ""},
	{Oldest, TypeTopologyV4, &Topology{"node", 1, Correlated, nil, false}, ""},
	{Oldest, TypeTopologyV4, &Topology{"node", 1, Correlated, &Connector{"a.Class", "mq2", "5445"}, true}, ""},
	{Correlated, TypeCreateConsumer, &CreateConsumer{1, "q", "a = 1", true, true, 5}, ""},
	{Correlated, TypeCreateQueueV2, &CreateQueue{Address: "a", Queue: "q", Routing: Anycast, Attributes: Attributes{
		MaxConsumers: new(int32(2)), PurgeOnNoConsumers: new(true), LastValueKey: "k", Enabled: new(false),
	}}, ""},
	{Correlated, TypeCreateSharedQueueV2, &CreateQueue{Address: "a", Queue: "q", Attributes: Attributes{RingSize: new(int64(3))}}, ""},
	{Correlated, TypeQueueInfoV3, &QueueInfo{Exists: true, Filter: "f", Address: "a", Queue: "q", FromFile: true}, ""},
	{Correlated, TypeAddressInfoV4, &AddressInfo{true, []string{"a", "b"}}, ""},
	{Oldest, TypeXACommit, &XA{XID{1, []byte("b"), []byte("g")}, true}, "00000001 00000001 62 00000001 67 01"},
	{Oldest, TypeXAInDoubt, &InDoubt{[]XID{{1, []byte("b"), []byte("g")}}}, ""},
}

func TestSamples(t *testing.T) {
	for _, s := range samples {
		frame := new(Coder).Append([]byte("before"), Frame{s.kind, 10, s.packet}, s.version)[len("before"):]
		if got, want := hex.EncodeToString(frame[HeaderBytes:]), strings.ReplaceAll(s.fields, " ", ""); want != "" && got != want {
			t.Errorf("type %d in version %d:\n got %s\nwant %s", s.kind, s.version, got, want)
		}
		got, err := new(Coder).Decode(frame, s.version)
		if err != nil || Size(frame) != int64(len(frame)-SizeBytes) || !reflect.DeepEqual(got, Frame{s.kind, 10, s.packet}) {
			t.Errorf("type %d: got %+v (%v), want %+v", s.kind, got.Packet, err, s.packet)
		}
	}
}

func TestSendTakesNoMemory(t *testing.T) {
	var c Coder
	f := Frame{TypeSend, 10, &Send{Message: sampleMessage()}}
	frame := c.Append(nil, f, Oldest)
	if n := testing.AllocsPerRun(10, func() { _, _ = c.Decode(c.Append(frame[:0], f, Oldest), Oldest) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		f.Add(int32(s.version), new(Coder).Append(nil, Frame{s.kind, 10, s.packet}, s.version))
	}
	f.Fuzz(func(t *testing.T, version int32, frame []byte) {
		if len(frame) < HeaderBytes {
			return
		}
		first, err := new(Coder).Decode(frame, Version(version))
		if err != nil {
			return
		}
		once := new(Coder).Append(nil, first, Version(version))
		second, err := new(Coder).Decode(once, Version(version))
		if err != nil || !bytes.Equal(once, new(Coder).Append(nil, second, Version(version))) {
			t.Fatalf("%+v became %+v, %v", first.Packet, second.Packet, err)
		}
	})
}
