package wire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pabal-mq/pabal/internal/message"
)

var everyType = []message.Field{
	{Name: "null"}, {Name: "bool", Value: true}, {Name: "false", Value: false}, {Name: "byte", Value: int8(-1)},
	{Name: "char", Value: message.Char('한')}, {Name: "short", Value: int16(-2)}, {Name: "int", Value: int32(-3)},
	{Name: "long", Value: int64(-4)}, {Name: "float", Value: float32(1.5)}, {Name: "double", Value: 2.5},
	{Name: "파발🐎", Value: "日本語\x00😀"}, {Name: "big", Value: strings.Repeat("x", 70000)}, {Name: "bytes", Value: []byte{0xC0, 0x80}},
	{Name: "map", Value: []message.Field{{Name: "list", Value: []any{int32(1), "😀"}}}}, {Name: "last", Value: ""},
}

func TestModifiedUTF8(t *testing.T) {
	for text, modified := range map[string]string{
		"":     "",
		"a한":   "a한",
		"\x00": "\xC0\x80",
		"😀!":   "\xED\xA0\xBD\xED\xB8\x80!",
	} {
		if got := NewText(text); string(got) != modified || got == nil || got.String() != text {
			t.Errorf("%q became %x and then %q", text, []byte(got), got.String())
		}
	}
	for bad, want := range map[string]string{"\xED\xA0\xBDa": "\uFFFDa", "\xFF😀": "\uFFFD😀"} {
		if got := Text(bad).String(); got != want {
			t.Errorf("%x became %q, want %q", bad, got, want)
		}
	}
	if long := NewText("a" + strings.Repeat("한", 30000)).clip(); len(long) != 65533 || !utf8.Valid(long) {
		t.Errorf("clipped to %d bytes", len(long))
	}
}

func TestMapsKeepEveryType(t *testing.T) {
	for _, encoded := range [][]byte{AppendMap(nil, everyType), ForJava(AppendMap(nil, everyType))} {
		got, err := DecodeMap(encoded)
		if err := errors.Join(err, CheckMap(encoded)); err != nil || !reflect.DeepEqual(got, everyType) {
			t.Errorf("got %.200v, %v", got, err)
		}
		for _, f := range everyType {
			if got, ok := Lookup(encoded, f.Name); !ok || !reflect.DeepEqual(got, f.Value) {
				t.Errorf("%s is %v, %v", f.Name, got, ok)
			}
		}
		if got, ok := Lookup(encoded, "list"); ok {
			t.Errorf("found the nested %v", got)
		}
	}
}

func TestForJavaChangesOnlyOuterStrings(t *testing.T) {
	got := ForJava(AppendMap(nil, everyType))
	if !bytes.Contains(got, []byte("日本語\x00😀")) || bytes.Count(got, NewText("😀")) != 1 || !bytes.Contains(got, NewText("🐎")) {
		t.Errorf("got %.300x", got)
	}
	if plain := AppendMap(nil, []message.Field{{Name: "k", Value: "파발"}}); &ForJava(plain)[0] != &plain[0] {
		t.Error("a map with nothing to change was copied")
	}
}

func TestBadMaps(t *testing.T) {
	var deep any
	for range MaxDepth {
		deep = []any{deep}
	}
	for want, encoded := range map[string][]byte{
		"levels deep":     AppendMap(nil, []message.Field{{Name: "a", Value: deep}}),
		"longer than":     {0x7F, 0xFF, 0xFF, 0xFF},
		"bytes that are":  {0, 0, 0, 1, 0, 1, 'a', tagBytes, 0xFF, 0xFF, 0xFF, 0xFF},
		"type of value 9": {0, 0, 0, 1, 0, 1, 'a', 99},
	} {
		_, err := DecodeMap(encoded)
		for _, err := range []error{err, CheckMap(encoded)} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		if value, ok := Lookup(encoded, "a"); ok {
			t.Errorf("%s: found %v", want, value)
		}
	}
	if _, err := DecodeStream(make([]byte, MaxValues+1)); !errors.Is(err, errTooManyValues) {
		t.Errorf("a stream of too many nulls: %v", err)
	}
}

func TestBodies(t *testing.T) {
	items := []any{int8(1), "😀", nil, []byte{2}}
	if got, err := DecodeStream(EncodeStream(items)); err != nil || !reflect.DeepEqual(got, items) {
		t.Errorf("stream: %v, %v", got, err)
	}
	content := EncodeText([]byte("😀"))
	if got, err := DecodeText(content); err != nil || string(got) != "😀" || len(content) != 10 {
		t.Errorf("text: %q, %v, from %x", got, err, content)
	}
	if _, err := DecodeText(content[:8]); err == nil {
		t.Error("a truncated text was accepted")
	}
}

func TestInflationIsBounded(t *testing.T) {
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, err := w.Write(make([]byte, 1000))
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	padded := Message{Kind: TypeBytesMessage, Compressed: true, Content: append([]byte{0, 0, 0, 7}, deflated.Bytes()...)}
	if got, err := padded.Inflate(1000); err != nil || len(got) != 7 {
		t.Errorf("a body of 7 bytes with padding: %d bytes, %v", len(got), err)
	}
	for _, m := range []Message{
		{Kind: TypeTextMessage, Compressed: true, Content: deflated.Bytes()},
		{Kind: TypeBytesMessage, Compressed: true, Content: append([]byte{0, 0, 3, 232}, deflated.Bytes()...)},
	} {
		if got, err := m.Inflate(1000); err != nil || !bytes.Equal(got, make([]byte, 1000)) {
			t.Errorf("type %d: %d bytes, %v", m.Kind, len(got), err)
		}
		if _, err := m.Inflate(999); err == nil || !strings.Contains(err.Error(), "more than 999") {
			t.Errorf("type %d past the limit: %v", m.Kind, err)
		}
		m.Content = m.Content[:len(m.Content)-1]
		if _, err := m.Inflate(1000); err == nil {
			t.Errorf("type %d: a truncated body was accepted", m.Kind)
		}
	}
}

func FuzzMap(f *testing.F) {
	f.Add(AppendMap(nil, everyType[:11]))
	f.Add(AppendMap(nil, everyType[12:]))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		fields, err := DecodeMap(encoded)
		if checked := CheckMap(encoded); (err == nil) != (checked == nil) {
			t.Fatalf("decoding says %v, checking says %v", err, checked)
		}
		again, againErr := DecodeMap(ForJava(encoded))
		if err == nil && (againErr != nil || !bytes.Equal(AppendMap(nil, again), AppendMap(nil, fields))) {
			t.Fatalf("%v became %v, %v", fields, again, againErr)
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a\xC0\x80\xED\xA0\xBD\xED\xB8\x80한"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if s := Text(b).String(); !utf8.ValidString(s) || NewText(s).String() != s {
			t.Fatalf("%x became %q", b, s)
		}
	})
}
