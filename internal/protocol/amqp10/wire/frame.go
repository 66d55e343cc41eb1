package wire

import "encoding/binary"

// The protocol headers.
const (
	ProtocolHeader = "AMQP\x00\x01\x00\x00"
	SASLHeader     = "AMQP\x03\x01\x00\x00"
)

// A frame is its size (4 bytes), the offset of its body in words, its kind, its channel (2), and the body: a
// performative and any payload (section 2.3.1).
const (
	FrameStartBytes = 8
	MinFrameBytes   = 512 // what every peer must take
)

// The kinds of frame.
const (
	AMQPFrame = 0
	SASLFrame = 1
)

// Heartbeat is an empty frame.
var Heartbeat = []byte{0, 0, 0, FrameStartBytes, 2, AMQPFrame, 0, 0}

// Frame is a frame that has been taken apart. It shares the memory of its bytes.
type Frame struct {
	Kind         byte
	Channel      uint16
	Performative Value // nil in a heartbeat
	Payload      []byte
}

// FrameSize returns the size of the frame that starts with b.
func FrameSize(b []byte, limit int) (int, error) {
	size, offset := binary.BigEndian.Uint32(b), 4*uint32(b[4])
	switch {
	case size > uint32(limit):
		return 0, FramingError.Errorf("a frame of %d bytes is over the limit of %d: split the message into smaller transfers", size, limit)
	case offset < FrameStartBytes || offset > size:
		return 0, FramingError.Errorf("a frame of %d bytes cannot have its body at byte %d", size, offset)
	}
	return int(size), nil
}

// ParseFrame takes apart a frame that FrameSize has measured, and checks its performative.
func ParseFrame(b []byte) (Frame, error) {
	f, body := Frame{Kind: b[5], Channel: binary.BigEndian.Uint16(b[6:])}, b[4*int(b[4]):]
	if len(body) == 0 {
		return f, nil
	}
	f.Performative, f.Payload = Next(body)
	return f, f.Performative.Check()
}

// AppendFrame appends a frame up to its payload, whose length is given.
func (c *Coder) AppendFrame(dst []byte, kind byte, channel uint16, performative Composite, payloadBytes int) []byte {
	start := len(dst)
	dst = c.Append(append(dst, 0, 0, 0, 0, 2, kind, byte(channel>>8), byte(channel)), performative)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start+payloadBytes))
	return dst
}

// Mechanisms offers ways to log in (section 5.3.3.1).
type Mechanisms struct{ Names Value }

func (v *Mechanisms) fields(c *Coder) Descriptor {
	c.value(&v.Names)
	return TypeMechanisms
}

// Init chooses a mechanism.
type Init struct {
	Mechanism Symbol
	Response  Value
}

func (v *Init) fields(c *Coder) Descriptor {
	text(c, &v.Mechanism)
	c.value(&v.Response)
	return TypeInit
}

// Challenge asks for a Response.
type Challenge struct{ Data Value }

func (v *Challenge) fields(c *Coder) Descriptor {
	c.value(&v.Data)
	return TypeChallenge
}

// Response answers a Challenge.
type Response struct{ Data Value }

func (v *Response) fields(c *Coder) Descriptor {
	c.value(&v.Data)
	return TypeResponse
}

// Outcome ends a login. Its code is 0 for a success, and 1 for wrong credentials.
type Outcome struct{ Code uint8 }

func (v *Outcome) fields(c *Coder) Descriptor {
	unsigned(c, &v.Code, 0)
	return TypeOutcome
}
