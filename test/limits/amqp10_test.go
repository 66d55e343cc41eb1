//go:build long && linux

package limits

import (
	"io"
	"testing"

	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
)

func TestAMQP10(t *testing.T) {
	frame := func(channel uint16, v wire.Composite, payload ...byte) []byte {
		return append(new(wire.Coder).AppendFrame(nil, wire.AMQPFrame, channel, v, len(payload)), payload...)
	}
	attach := func(handle uint32, target wire.Composite) []byte {
		return frame(0, &wire.Attach{Name: wire.Encode("s"), Handle: handle, Target: wire.Encode(target)})
	}
	queue := &wire.Target{Terminus: wire.Terminus{Address: "q"}}
	opened := func(write func(io.Writer)) func(io.Writer) {
		return func(w io.Writer) {
			put(w, []byte(wire.ProtocolHeader), frame(0, &wire.Open{ContainerID: "c", MaxFrameSize: 1 << 20}),
				frame(0, &wire.Begin{IncomingWindow: 1 << 20}), attach(0, queue))
			write(w)
		}
	}
	transfer := func(handle, id uint32, more bool, payload []byte) []byte {
		return frame(0, &wire.Transfer{Handle: handle, DeliveryID: wire.Some(id), More: more}, payload...)
	}
	unfinished := func(w io.Writer, handle uint32, size int) {
		inParts(size, func(part []byte, _ bool) { put(w, transfer(handle, handle, true, part)) })
	}
	value := func(v any) []byte { return wire.Encode(wire.Described{Descriptor: wire.TypeValue, Value: v}) }
	annotation := func(v any) []byte {
		return wire.Encode(wire.Described{Descriptor: wire.TypeAnnotations, Value: wire.Map{wire.Symbol("x-opt-a"), v}})
	}
	try(t, []excess{
		{"message", "raise max_message_size", opened(func(w io.Writer) { unfinished(w, 0, messageBytes+1) })},
		{"unfinished messages", "of unfinished messages", opened(func(w io.Writer) {
			put(w, attach(1, queue), attach(2, queue))
			for handle, size := range []int{messageBytes, messageBytes, 1} {
				unfinished(w, uint32(handle), size)
			}
		})},
		{"frame", "a frame of 131073 bytes", opened(func(w io.Writer) {
			put(w, transfer(0, 0, false, make([]byte, 128<<10+1-len(transfer(0, 0, false, nil)))))
		})},
		{"sessions", "channel 2048 is beyond", opened(func(w io.Writer) {
			for channel := uint16(1); channel <= 2048; channel++ {
				put(w, frame(channel, &wire.Begin{}))
			}
		})},
		{"links", "may have 65536 links", opened(func(w io.Writer) {
			for handle := range uint32(objects) {
				put(w, attach(1+handle, queue))
			}
		})},
		{"transactions", "may have 65536 open transactions", opened(func(w io.Writer) {
			const each = 1000 // within a link's first credit
			for id := range uint32(objects + 1) {
				if id%each == 0 {
					put(w, attach(1+id/each, &wire.Coordinator{}))
				}
				put(w, transfer(1+id/each, id, false, value(wire.Encode(&wire.Declare{}))))
			}
		})},
		{"nesting", "32 levels", opened(func(w io.Writer) {
			var deep any
			for range 32 {
				deep = []any{deep}
			}
			put(w, transfer(0, 0, false, annotation(deep)))
		})},
		{"elements", "1048576 elements", opened(func(w io.Writer) {
			payload := annotation(make([]any, 1<<20+1))
			inParts(len(payload), func(part []byte, more bool) {
				put(w, transfer(0, 0, more, payload[:len(part)]))
				payload = payload[len(part):]
			})
		})},
	})
}
