package wire

import (
	"bytes"
	"reflect"
	"testing"
	"time"
)

// values has every tag. Those that are read only are of types that Add writes with another tag.
var values = []struct {
	encoded  string
	value    any
	readOnly bool
}{
	{"V", nil, false},
	{"t\x01", true, false},
	{"b\xff", int8(-1), false},
	{"B\xff", int16(255), true},
	{"s\xff\xfe", int16(-2), false},
	{"u\xff\xfe", int32(65534), true},
	{"I\xff\xff\xff\xfd", int32(-3), false},
	{"i\xff\xff\xff\xfd", int64(1<<32 - 3), true},
	{"l\x00\x00\x00\x01\x00\x00\x00\x00", int64(1 << 32), false},
	{"L\x00\x00\x00\x01\x00\x00\x00\x00", int64(1 << 32), true},
	{"f\x3f\xc0\x00\x00", float32(1.5), false},
	{"d\x3f\xf8\x00\x00\x00\x00\x00\x00", 1.5, false},
	{"D\x02\x00\x00\x01\x3a", Decimal{2, 314}, false},
	{"T\x00\x00\x00\x00\x00\x00\x00\x3c", time.Unix(60, 0), false},
	{"S\x00\x00\x00\x02hi", "hi", false},
	{"x\x00\x00\x00\x01\x00", []byte{0}, false},
	{"A\x00\x00\x00\x03Vb\x01", Array{}.Add(nil).Add(int8(1)), false},
	{"F" + sampleTableBytes, sampleTable, false},
}

func TestValues(t *testing.T) {
	for _, v := range values {
		table := Table("\x01aV\x01b" + v.encoded)
		if err := table.check(1); err != nil {
			t.Errorf("%q: %v", v.encoded, err)
		}
		if got := table.Get("b").Any(); !reflect.DeepEqual(got, v.value) {
			t.Errorf("%q decoded as %#v", v.encoded, got)
		}
		if got := (Array{}).Add(v.value); !v.readOnly && string(got) != v.encoded {
			t.Errorf("%#v encoded as %q", v.value, got)
		}
		if got := table.Without(func(name string) bool { return name == "a" }); !bytes.Equal(got, table[3:]) {
			t.Errorf("%q was copied as %q", v.encoded, got)
		}
		wantCode(t, table[:len(table)-1].check(1), FrameError)
	}
	wantCode(t, Table("\x01a?").check(1), SyntaxError)
}

func TestDepthIsLimited(t *testing.T) {
	table := Table{}
	for range MaxDepth/2 - 1 {
		table = Table{}.Add("a", Array{}.Add(table))
	}
	table = Table{}.Add("t", table)
	if err := table.check(1); err != nil {
		t.Fatal(err)
	}
	wantCode(t, Table{}.Add("t", table).check(1), SyntaxError)
}

const sampleProperties = "\xb8\x40" + "\x00" + sampleTableBytes + "\x02\x09" + "\x00\x00\x00\x00\x00\x00\x00\x3c"

func TestProperties(t *testing.T) {
	var p Properties
	if err := p.Parse([]byte(sampleProperties)); err != nil {
		t.Fatal(err)
	}
	want := Properties{
		ContentType: {}, Headers: sampleTable, DeliveryMode: {Persistent}, Priority: {9}, Timestamp: {7: 60},
	}
	if !reflect.DeepEqual(p, want) {
		t.Errorf("got %q", p)
	}
	for n := range len(sampleProperties) {
		wantCode(t, p.Parse([]byte(sampleProperties[:n])), FrameError)
	}
	wantCode(t, p.Parse([]byte("\x00\x01")), SyntaxError)
	wantCode(t, p.Parse([]byte("\x00\x00x")), FrameError)
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(sampleProperties))
	for _, v := range values {
		f.Add((&Properties{Headers: []byte("\x01a" + v.encoded)}).Append(nil))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var p Properties
		if p.Parse(encoded) != nil {
			return
		}
		if p[Headers] != nil {
			p[Headers] = Table(p[Headers]).Without(func(string) bool { return false })
		}
		if again := p.Append(nil); !bytes.Equal(again, encoded) {
			t.Fatalf("%q came back as %q", encoded, again)
		}
	})
}
