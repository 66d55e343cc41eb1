// Package wire encodes and decodes the packets of Core, the protocol of HornetQ and ActiveMQ Artemis. It does no I/O.
//
// A frame is
//
//	size int32 | type int8 | channel int64 | fields
//
// where size counts what follows it. Numbers are big-endian. A packet has no tags, so its layout follows from its type
// and the version of its session. Each packet lists its fields once, for both directions.
//
// What a decoded packet holds as Text, Properties or bytes is part of its frame. A Coder is for one goroutine.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pabal-mq/pabal/internal/cursor"
)

// The sizes of a frame's first field, and of all that comes before a packet's own.
const (
	SizeBytes   = 4
	HeaderBytes = SizeBytes + 1 + 8
)

// The channels that are not sessions.
const (
	PingChannel    = 0
	ControlChannel = 1
	// FirstSessionChannel is the lowest that a client may choose for a session.
	FirstSessionChannel = 10
)

// Version is a revision of the protocol.
type Version int32

// The versions at which something changes.
const (
	Oldest            Version = 122
	HornetQ24         Version = 124 // a broker can close a consumer
	Artemis1          Version = 125 // the names of properties start with _AMQ_, not _HQ_
	AutoCreateQueues  Version = 126
	AutoCreateTopics  Version = 127
	Artemis2          Version = 129 // addresses have routing types and no prefixes, and a message has one offset
	Correlated        Version = 130 // a send can be answered without the client waiting for it
	VersionedTopology Version = 131
	Newest            Version = 136
)

// NoCorrelation is the correlation id of a request that has none.
const NoCorrelation = -1

// ErrUnknown is wrapped by the error for a type that Decode does not know.
var ErrUnknown = errors.New("unknown packet")

// Packet is the fields of one or more types.
type Packet interface{ code(*Coder) }

// Frame is a packet with its header.
type Frame struct {
	Type    Type
	Channel int64
	Packet  Packet
}

// Size returns the length of a frame, without the SizeBytes that say it.
func Size(frame []byte) int64 { return int64(binary.BigEndian.Uint32(frame)) }

// Head returns the type and the channel of a frame that has at least HeaderBytes.
func Head(frame []byte) (Type, int64) {
	return Type(frame[SizeBytes]), int64(binary.BigEndian.Uint64(frame[SizeBytes+1:]))
}

// Append appends a frame in the layout of a version.
func (c *Coder) Append(dst []byte, f Frame, v Version) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 0, byte(f.Type)), uint64(f.Channel))
	c.state = state{Cursor: cursor.New(dst), start: start, kind: f.Type, version: v}
	f.Packet.code(c)
	dst, c.Buf = c.Buf, nil
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-SizeBytes))
	return dst
}

// Decode reads a whole frame that has at least HeaderBytes. A Send, an Ack and a Chunk are valid until the next call.
// Fields that a later version adds at the end are passed over.
func (c *Coder) Decode(frame []byte, v Version) (Frame, error) {
	var f Frame
	f.Type, f.Channel = Head(frame)
	f.Packet = c.newPacket(f.Type)
	if f.Packet == nil {
		return f, fmt.Errorf("%w: type %d is not one that Pabal serves", ErrUnknown, f.Type)
	}
	c.state = state{Cursor: cursor.New(frame[HeaderBytes:]), reading: true, kind: f.Type, version: v}
	f.Packet.code(c)
	c.Buf = nil
	if c.Err != nil {
		return f, fmt.Errorf("a packet of type %d cannot be read: %w", f.Type, c.Err)
	}
	return f, nil
}

// Forget lets go of the last frame that was decoded.
func (c *Coder) Forget() { c.send, c.chunk = Send{}, Chunk{} }
