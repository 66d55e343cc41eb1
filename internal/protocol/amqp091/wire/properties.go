package wire

import (
	"math/bits"

	"github.com/pabal-mq/pabal/internal/cursor"
)

// The properties of a message, in their order on the wire. They index Properties.
const (
	ContentType = iota
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Timestamp
	Type
	UserID
	AppID
	ClusterID
	propertyCount
)

// Persistent is the DeliveryMode of a message that must survive a restart.
const Persistent = 2

// Properties holds the bytes of each property, without any length, and nil where one is absent. Headers is a
// Table, DeliveryMode and Priority are one byte, Timestamp is eight, and the others are short strings.
type Properties [propertyCount][]byte

// Parse replaces p with the encoded properties in b: their flags, then their values.
func (p *Properties) Parse(b []byte) error {
	*p = Properties{}
	c := coder{Cursor: cursor.New(b), decoding: true}
	var flags uint16
	c.short(&flags)
	if flags&(1<<(16-propertyCount)-1) != 0 {
		return SyntaxError.Errorf("the property flags 0x%04X name a property that does not exist", flags)
	}
	for flags != 0 {
		i := bits.LeadingZeros16(flags)
		flags &^= 0x8000 >> i
		switch i {
		case Headers:
			c.table((*Table)(&p[i]))
		case DeliveryMode, Priority:
			p[i] = c.take(1)
		case Timestamp:
			p[i] = c.take(8)
		default:
			p[i] = c.takeShort()
		}
	}
	if c.Err == nil && len(c.Buf) > 0 {
		return FrameError.Errorf("%d bytes follow the last property", len(c.Buf))
	}
	return c.Err
}

// Append encodes the properties. What Parse read comes out byte for byte.
func (p *Properties) Append(dst []byte) []byte {
	start, flags := len(dst), uint16(0)
	dst = append(dst, 0, 0)
	for i, value := range p {
		if value == nil {
			continue
		}
		flags |= 0x8000 >> i
		switch i {
		case Headers:
			dst = appendLong(dst, value)
		case DeliveryMode, Priority, Timestamp:
			dst = append(dst, value...)
		default:
			dst = append(append(dst, byte(len(value))), value...)
		}
	}
	be.PutUint16(dst[start:], flags)
	return dst
}

// SetText sets a short string. It leaves the property absent if s is empty or does not fit.
func (p *Properties) SetText(property int, s string) {
	p[property] = nil
	if s != "" && len(s) <= MaxShortBytes {
		p[property] = []byte(s)
	}
}
