package wire

import (
	"encoding/binary"
	"errors"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pabal-mq/pabal/internal/protocol/mutf8"
)

// Text is what Core calls a SimpleString: UTF-16 with the low byte first. It is nil for null.
type Text []byte

// NewText converts s. Bytes that are not UTF-8 become U+FFFD.
func NewText(s string) Text { return appendText(make([]byte, 0, 2*len(s)), s) }

// OptionalText is NewText, but null for the empty string.
func OptionalText(s string) Text {
	if s == "" {
		return nil
	}
	return NewText(s)
}

func appendText(dst []byte, s string) []byte {
	for _, r := range s {
		if r > 0xFFFF {
			var high rune
			high, r = utf16.EncodeRune(r)
			dst = append(dst, byte(high), byte(high>>8))
		}
		dst = append(dst, byte(r), byte(r>>8))
	}
	return dst
}

// String converts t to UTF-8.
func (t Text) String() string { return string(t.appendUTF8(make([]byte, 0, 64))) }

// appendUTF8 converts t. Half a surrogate pair becomes U+FFFD.
func (t Text) appendUTF8(dst []byte) []byte {
	for ; len(t) >= 2; t = t[2:] {
		r := rune(binary.LittleEndian.Uint16(t))
		if utf16.IsSurrogate(r) && len(t) >= 4 {
			if pair := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(t[2:]))); pair != utf8.RuneError {
				r, t = pair, t[2:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// Is says whether t is s.
func (t Text) Is(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return t[2*i:].String() == s[i:]
		}
		if len(t) < 2*i+2 || t[2*i] != s[i] || t[2*i+1] != 0 {
			return false
		}
	}
	return len(t) == 2*len(s)
}

// HasPrefix says whether t starts with some ASCII.
func (t Text) HasPrefix(ascii string) bool {
	return len(t) >= 2*len(ascii) && t[:2*len(ascii)].Is(ascii)
}

func (c *Coder) text(v *Text) {
	c.bytes((*[]byte)(v))
	if c.reading && len(*v)%2 != 0 {
		c.Fail(errors.New("a string has half a character"))
	}
}

func (c *Coder) optionalText(v *Text) {
	if c.present(*v != nil) {
		c.text(v)
	}
}

// name codes a Text that is used as a string.
func (c *Coder) name(v *string) {
	t := NewText(*v)
	c.text(&t)
	if c.reading {
		*v = t.String()
	}
}

// optionalName takes null and the empty string for the same.
func (c *Coder) optionalName(v *string) {
	if c.present(*v != "") {
		c.name(v)
	}
}

// A Java string is its number of characters and then, depending on that, one of three forms.
const (
	shortsBelow = 9     // big-endian UTF-16
	utfBelow    = 0xFFF // a 16-bit size, and modified UTF-8; from there on a Text
)

func (c *Coder) string(v *string) {
	t := NewText(*v)
	n := int32(len(t) / 2)
	c.int32(&n)
	switch {
	case n >= utfBelow:
		c.text(&t)
	case n < shortsBelow && c.reading:
		t = swapped(c.take(2 * int(n)))
	case n < shortsBelow:
		c.Buf = append(c.Buf, swapped(t)...)
	case c.reading:
		if size := c.take(2); size != nil {
			*v = string(mutf8.Decode(c.take(int(binary.BigEndian.Uint16(size)))))
		}
		return
	default:
		utf := mutf8.Append(nil, *v)
		c.Buf = append(binary.BigEndian.AppendUint16(c.Buf, uint16(len(utf))), utf...)
	}
	if c.reading {
		*v = t.String()
	}
}

func (c *Coder) optionalString(v *string) {
	if c.present(*v != "") {
		c.string(v)
	}
}

func swapped(b []byte) []byte {
	out := make([]byte, len(b))
	for i := range b {
		out[i] = b[i^1]
	}
	return out
}
