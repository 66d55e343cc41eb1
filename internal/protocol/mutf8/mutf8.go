// Package mutf8 converts Java's modified UTF-8, which DataOutput.writeUTF writes. It differs from UTF-8 in two ways:
// NUL takes two bytes, and a character beyond U+FFFF is two surrogates of three bytes each.
package mutf8

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// Append encodes s. Bytes that are not UTF-8 become U+FFFD, since Java would refuse them.
func Append(dst []byte, s string) []byte {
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

// Decode converts t to UTF-8, without a copy if it is UTF-8 already. What is neither form of UTF-8 becomes U+FFFD.
func Decode(t []byte) []byte {
	if utf8.Valid(t) {
		return t
	}
	out := make([]byte, 0, len(t))
	for len(t) > 0 {
		r, size := utf8.DecodeRune(t)
		if high := surrogate(t); high != 0 {
			size = 3
			r = utf16.DecodeRune(high, surrogate(t[3:]))
			if r != utf8.RuneError {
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

// MayBeModified reports whether b could hold one of the sequences that only modified UTF-8 has.
func MayBeModified(b []byte) bool {
	for rest := b; ; rest = rest[1:] {
		i := bytes.IndexByte(rest, 0xED)
		if i < 0 {
			return bytes.Contains(b, modifiedNUL)
		}
		rest = rest[i:]
		if surrogate(rest) != 0 {
			return true
		}
	}
}
