package wire

import (
	"bytes"
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is a string in Java's modified UTF-8, or nil for null. That differs from UTF-8 in two ways: NUL takes two
// bytes, and a character beyond U+FFFF is two surrogates of three bytes each.
type Text []byte

// NewText converts s. Bytes that are not UTF-8 become U+FFFD, since Java would refuse them.
func NewText(s string) Text { return appendModified(make([]byte, 0, len(s)), s) }

// OptionalText is NewText, but null for the empty string.
func OptionalText(s string) Text {
	if s == "" {
		return nil
	}
	return NewText(s)
}

// String converts t to UTF-8.
func (t Text) String() string { return string(t.utf8()) }

// clip cuts t, between two characters, to what a field's 16-bit size can count.
func (t Text) clip() Text {
	if len(t) <= math.MaxUint16 {
		return t
	}
	end := math.MaxUint16
	for end > 0 && !utf8.RuneStart(t[end]) {
		end--
	}
	return t[:end]
}

func appendModified(dst []byte, s string) []byte {
	for _, r := range s {
		switch {
		case r == 0:
			dst = append(dst, 0xC0, 0x80)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			dst = appendSurrogate(appendSurrogate(dst, high), low)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

func appendSurrogate(dst []byte, r rune) []byte {
	return append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// surrogate returns the surrogate at the start of b, or 0.
func surrogate(b []byte) rune {
	if len(b) < 3 || b[0] != 0xED || b[1]&0xE0 != 0xA0 || b[2]&0xC0 != 0x80 {
		return 0
	}
	return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F)
}

// utf8 converts t, without a copy if it is UTF-8 already. What is neither form of UTF-8 becomes U+FFFD.
func (t Text) utf8() []byte {
	if utf8.Valid(t) {
		return t
	}
	out := make([]byte, 0, len(t))
	for len(t) > 0 {
		r, size := utf8.DecodeRune(t)
		if high := surrogate(t); high != 0 {
			size = 3
			if r = utf16.DecodeRune(high, surrogate(t[3:])); r != utf8.RuneError {
				size = 6
			}
		} else if bytes.HasPrefix(t, modifiedNUL) {
			r, size = 0, 2
		}
		out = utf8.AppendRune(out, r)
		t = t[size:]
	}
	return out
}

var modifiedNUL = []byte{0xC0, 0x80}

// mayBeModified reports whether b could hold one of the sequences that only modified UTF-8 has.
func mayBeModified(b []byte) bool {
	for rest := b; ; rest = rest[1:] {
		i := bytes.IndexByte(rest, 0xED)
		if i < 0 {
			return bytes.Contains(b, modifiedNUL)
		}
		if rest = rest[i:]; surrogate(rest) != 0 {
			return true
		}
	}
}
