// Package wire encodes and decodes AMQP 0-9-1 with RabbitMQ's extensions and field types. It does no I/O and
// has no shared state. Decoded strings are copies; decoded byte slices and tables point into the input.
//
// Numbers are big-endian. After the client's ProtocolHeader, everything is a frame:
//
//	frame:           type (1) | channel (2) | size (4) | payload (size) | 0xCE
//	method payload:  class (2) | method (2) | arguments
//	header payload:  class (2) | 0 (2) | body size (8) | property flags (2) | properties
//
// A message is a method frame, a header frame and as many body frames as its body needs.
package wire

import "encoding/binary"

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType says what a frame's payload is.
type FrameType uint8

// The types of frame.
const (
	MethodFrame    FrameType = 1
	HeaderFrame    FrameType = 2
	BodyFrame      FrameType = 3
	HeartbeatFrame FrameType = 8
)

// The parts of a frame.
const (
	FrameStartBytes    = 7
	FrameOverheadBytes = FrameStartBytes + 1
	FrameEnd           = 0xCE

	// MinFrameBytes is the least frame_max that peers may agree on.
	MinFrameBytes = 4096

	contentPrefixBytes = 12
)

var be = binary.BigEndian

// Frame is a frame's type, channel and payload.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// FrameSize checks the first FrameStartBytes of a frame, and returns the length of all of it. Like RabbitMQ,
// it tolerates clients that apply frameMax to the payload alone.
func FrameSize(start []byte, frameMax int) (int, error) {
	switch FrameType(start[0]) {
	case MethodFrame, HeaderFrame, BodyFrame, HeartbeatFrame:
	default:
		return 0, FrameError.Errorf("unknown frame type %d", start[0])
	}
	size := be.Uint32(start[3:])
	if int64(size) > int64(frameMax) {
		return 0, FrameError.Errorf("a frame of %d bytes is larger than the agreed frame_max of %d", size, frameMax)
	}
	return int(size) + FrameOverheadBytes, nil
}

// ParseFrame takes apart a whole frame, of the length that FrameSize gave.
func ParseFrame(b []byte) (Frame, error) {
	end := len(b) - 1
	if b[end] != FrameEnd {
		return Frame{}, FrameError.Errorf("a frame ends in 0x%02X, not 0xCE: its size is wrong", b[end])
	}
	return Frame{FrameType(b[0]), be.Uint16(b[1:]), b[FrameStartBytes:end]}, nil
}

// AppendFrameStart appends what precedes a payload of the given size. FrameEnd must follow the payload.
func AppendFrameStart(dst []byte, t FrameType, channel uint16, size int) []byte {
	return append(dst, byte(t), byte(channel>>8), byte(channel),
		byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendFrame appends a whole frame.
func AppendFrame(dst []byte, f Frame) []byte {
	dst = AppendFrameStart(dst, f.Type, f.Channel, len(f.Payload))
	return append(append(dst, f.Payload...), FrameEnd)
}

// ParseContentHeader takes apart the payload of a header frame. The properties are not checked.
func ParseContentHeader(payload []byte) (bodyBytes uint64, properties []byte, err error) {
	if len(payload) < contentPrefixBytes {
		return 0, nil, FrameError.Errorf("a content header of %d bytes is truncated", len(payload))
	}
	if class := be.Uint16(payload); class != classBasic {
		return 0, nil, UnexpectedFrame.Errorf("expected a content header for class %d, got class %d", classBasic, class)
	}
	return be.Uint64(payload[4:]), payload[contentPrefixBytes:], nil
}

// ContentHeaderBytes is the size of a content header's frame without its properties.
const ContentHeaderBytes = FrameOverheadBytes + contentPrefixBytes

// AppendContentHeader appends a header frame with properties that are encoded already.
func AppendContentHeader(dst []byte, channel uint16, bodyBytes int, properties []byte) []byte {
	dst = AppendFrameStart(dst, HeaderFrame, channel, contentPrefixBytes+len(properties))
	dst = be.AppendUint64(append(dst, 0, classBasic, 0, 0), uint64(bodyBytes))
	return append(append(dst, properties...), FrameEnd)
}
