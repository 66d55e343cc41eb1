package wire

import (
	"math"
	"unicode/utf8"

	"github.com/pabal-mq/pabal/internal/cursor"
)

// MaxShortBytes is the length of the longest short string, which is what names are.
const MaxShortBytes = math.MaxUint8

var errTruncated = FrameError.Errorf("a field runs past the end of its frame")

// coder moves a method's fields to or from bytes, so that one list of them describes both directions. When
// decoding it remembers the first failure, after which fields are left as they were.
type coder struct {
	cursor.Cursor
	decoding bool
}

// take consumes n bytes of input, or fails and returns nil.
func (c *coder) take(n uint32) []byte { return c.Take(int(n), errTruncated) }

func (c *coder) octet(v *uint8) {
	if !c.decoding {
		c.Buf = append(c.Buf, *v)
	} else if b := c.take(1); b != nil {
		*v = b[0]
	}
}

func (c *coder) short(v *uint16) {
	if !c.decoding {
		c.Buf = be.AppendUint16(c.Buf, *v)
	} else if b := c.take(2); b != nil {
		*v = be.Uint16(b)
	}
}

func (c *coder) long(v *uint32) {
	if !c.decoding {
		c.Buf = be.AppendUint32(c.Buf, *v)
	} else if b := c.take(4); b != nil {
		*v = be.Uint32(b)
	}
}

func (c *coder) longLong(v *uint64) {
	if !c.decoding {
		c.Buf = be.AppendUint64(c.Buf, *v)
	} else if b := c.take(8); b != nil {
		*v = be.Uint64(b)
	}
}

// bits packs up to eight flags into an octet, the first in the lowest bit.
func (c *coder) bits(flags ...*bool) {
	var packed uint8
	if c.decoding {
		c.octet(&packed)
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
		return
	}
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
}

// shortString allocates only when the decoded string differs from what the field held.
func (c *coder) shortString(v *string) {
	if !c.decoding {
		c.Buf = appendShortString(c.Buf, *v)
	} else if b := c.takeShort(); *v != string(b) {
		*v = string(b)
	}
}

func (c *coder) longString(v *[]byte) {
	if c.decoding {
		*v = c.takeLong()
	} else {
		c.Buf = appendLong(c.Buf, *v)
	}
}

func (c *coder) table(v *Table) {
	c.longString((*[]byte)(v))
	if c.decoding && c.Err == nil {
		c.Fail(v.check(1))
	}
}

func (c *coder) reservedShort() { c.short(new(uint16)) }

func (c *coder) takeShort() []byte {
	var n uint8
	c.octet(&n)
	return c.take(uint32(n))
}

func (c *coder) takeLong() []byte {
	var n uint32
	c.long(&n)
	return c.take(n)
}

// appendShortString cuts a string that is too long between two characters.
func appendShortString(dst []byte, s string) []byte {
	if len(s) > MaxShortBytes {
		end := MaxShortBytes - len("...")
		for end > 0 && !utf8.RuneStart(s[end]) {
			end--
		}
		s = s[:end] + "..."
	}
	return append(append(dst, byte(len(s))), s...)
}

func appendLong[T ~string | ~[]byte](dst []byte, v T) []byte {
	return append(be.AppendUint32(dst, uint32(len(v))), v...)
}
