package wire

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var sampleTable = Table{}.Add("a", true)

const sampleTableBytes = "\x00\x00\x00\x04\x01at\x01"

// samples pairs methods with their payloads, which are written out from the specification.
var samples = []struct {
	method  Method
	payload string
}{
	{&ConnectionStart{0, 9, sampleTable, []byte("PLAIN"), []byte("C")},
		"\x00\x0a\x00\x0a\x00\x09" + sampleTableBytes + "\x00\x00\x00\x05PLAIN\x00\x00\x00\x01C"},
	{&ConnectionStartOk{sampleTable, "PLAIN", []byte("r"), "C"},
		"\x00\x0a\x00\x0b" + sampleTableBytes + "\x05PLAIN\x00\x00\x00\x01r\x01C"},
	{&ConnectionTuneOk{2047, 131072, 60}, "\x00\x0a\x00\x1f\x07\xff\x00\x02\x00\x00\x00\x3c"},
	{&ConnectionOpen{"/"}, "\x00\x0a\x00\x28\x01/\x00\x00"},
	{&ChannelClose{NotFound, "no", IDOf(&BasicGet{})}, "\x00\x14\x00\x28\x01\x94\x02no\x00\x3c\x00\x46"},
	{&ChannelOpenOk{}, "\x00\x14\x00\x0b\x00\x00\x00\x00"},
	{&ExchangeDeclare{"e", "topic", false, true, false, true, false, sampleTable},
		"\x00\x28\x00\x0a\x00\x00\x01e\x05topic\x0a" + sampleTableBytes},
	{&ExchangeUnbind{"d", "s", "k", true, sampleTable}, "\x00\x28\x00\x28\x00\x00\x01d\x01s\x01k\x01" + sampleTableBytes},
	{ExchangeUnbindOk, "\x00\x28\x00\x33"},
	{&QueueDeclare{"q", false, true, true, false, true, sampleTable}, "\x00\x32\x00\x0a\x00\x00\x01q\x16" + sampleTableBytes},
	{&QueueUnbind{"q", "e", "k", sampleTable}, "\x00\x32\x00\x32\x00\x00\x01q\x01e\x01k" + sampleTableBytes},
	{&QueueDeleteOk{7}, "\x00\x32\x00\x29\x00\x00\x00\x07"},
	{&BasicQos{0, 10, true}, "\x00\x3c\x00\x0a\x00\x00\x00\x00\x00\x0a\x01"},
	{&BasicConsume{"q", "c", false, true, false, false, sampleTable}, "\x00\x3c\x00\x14\x00\x00\x01q\x01c\x02" + sampleTableBytes},
	{&BasicPublish{"e", "k", true, false}, "\x00\x3c\x00\x28\x00\x00\x01e\x01k\x01"},
	{&BasicDeliver{"c", 258, true, "", "k"}, "\x00\x3c\x00\x3c\x01c\x00\x00\x00\x00\x00\x00\x01\x02\x01\x00\x01k"},
	{&BasicAck{1, true}, "\x00\x3c\x00\x50\x00\x00\x00\x00\x00\x00\x00\x01\x01"},
	{&BasicNack{1, false, true}, "\x00\x3c\x00\x78\x00\x00\x00\x00\x00\x00\x00\x01\x02"},
	{TxCommit, "\x00\x5a\x00\x14"},
}

func wantCode(t *testing.T, err error, code Code) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code {
		t.Errorf("got %v, want %v", err, code)
	}
}

func TestSamples(t *testing.T) {
	for _, s := range samples {
		t.Run(IDOf(s.method).String(), func(t *testing.T) {
			want := AppendFrame([]byte("before"), Frame{MethodFrame, 3, []byte(s.payload)})
			if got := AppendMethod([]byte("before"), 3, s.method); !bytes.Equal(got, want) {
				t.Errorf("encoded as %q, want %q", got, want)
			}
			var d Decoder
			if got, err := d.Decode([]byte(s.payload)); err != nil || !reflect.DeepEqual(got, s.method) {
				t.Errorf("decoded as %+v, %v", got, err)
			}
			for n := range len(s.payload) {
				_, err := d.Decode([]byte(s.payload[:n]))
				wantCode(t, err, FrameError)
			}
			_, err := d.Decode([]byte(s.payload + "x"))
			wantCode(t, err, FrameError)
		})
	}
}

func TestEveryMethodDecodesAsItself(t *testing.T) {
	var d Decoder
	for id := range methods {
		frame := AppendMethod(nil, 1, d.blank(id))
		if m, err := d.Decode(frame[FrameStartBytes : len(frame)-1]); err != nil || IDOf(m) != id {
			t.Errorf("%v came back as %T, %v", id, m, err)
		}
	}
	_, err := d.Decode([]byte("\x00\x64\x00\x0a"))
	wantCode(t, err, NotImplemented)
}

func TestMethodsOfEveryMessageDoNotAllocate(t *testing.T) {
	var d Decoder
	publish, buffer := []byte("\x00\x3c\x00\x28\x00\x00\x02ex\x03key\x00"), make([]byte, 0, 100)
	allocations := testing.AllocsPerRun(10, func() {
		_, _ = d.Decode(publish)
		_ = (&BasicAck{DeliveryTag: 1}).Append((&BasicDeliver{ConsumerTag: "c"}).Append(buffer, 1), 1)
	})
	if allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

func TestLongReplyTextIsCutBetweenCharacters(t *testing.T) {
	frame := AppendMethod(nil, 0, &ConnectionClose{Text: "a" + strings.Repeat("파발", 100)})
	m, err := new(Decoder).Decode(frame[FrameStartBytes : len(frame)-1])
	if err != nil {
		t.Fatal(err)
	}
	if text := m.(*ConnectionClose).Text; !utf8.ValidString(text) || !strings.HasSuffix(text, "...") {
		t.Fatalf("got %q", text)
	}
}

func TestBadFrames(t *testing.T) {
	_, err := FrameSize([]byte("\x01\x00\x00\xff\xff\xff\xff"), MinFrameBytes)
	wantCode(t, err, FrameError)
	_, err = FrameSize([]byte("GET / H"), MinFrameBytes)
	wantCode(t, err, FrameError)
	_, err = ParseFrame([]byte("\x08\x00\x00\x00\x00\x00\x00\x00"))
	wantCode(t, err, FrameError)
	_, _, err = ParseContentHeader(make([]byte, contentPrefixBytes-1))
	wantCode(t, err, FrameError)
	_, _, err = ParseContentHeader(make([]byte, contentPrefixBytes))
	wantCode(t, err, UnexpectedFrame)
}

func FuzzMethod(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s.payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := new(Decoder).Decode(payload)
		if err != nil {
			return
		}
		frame := AppendMethod(nil, 1, m)
		again, err := new(Decoder).Decode(frame[FrameStartBytes : len(frame)-1])
		if err != nil || !reflect.DeepEqual(m, again) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
