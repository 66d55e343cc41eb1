package wire

import (
	"math"
	"unicode/utf8"

	"github.com/pabal-mq/pabal/internal/protocol/mutf8"
)

// Text is a string in Java's modified UTF-8, or nil for null.
type Text []byte

// NewText converts s. Bytes that are not UTF-8 become U+FFFD, since Java would refuse them.
func NewText(s string) Text { return mutf8.Append(make([]byte, 0, len(s)), s) }

// OptionalText is NewText, but null for the empty string.
func OptionalText(s string) Text {
	if s == "" {
		return nil
	}
	return NewText(s)
}

// String converts t to UTF-8.
func (t Text) String() string { return string(mutf8.Decode(t)) }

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
