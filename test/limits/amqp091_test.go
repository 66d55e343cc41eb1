//go:build long && linux

package limits

import (
	"io"
	"strconv"
	"testing"

	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
)

func TestAMQP091(t *testing.T) {
	const frameBytes = 128 << 10
	method := func(channel uint16, m wire.Method) []byte { return wire.AppendMethod(nil, channel, m) }
	open := func(w io.Writer) {
		put(w, []byte(wire.ProtocolHeader),
			method(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: []byte("\x00guest\x00guest")}),
			method(0, &wire.ConnectionTuneOk{ChannelMax: 2047, FrameMax: frameBytes}), method(0, &wire.ConnectionOpen{VirtualHost: "/"}),
			method(1, &wire.ChannelOpen{}), method(1, &wire.QueueDeclare{Queue: "q"}))
	}
	publish := func(w io.Writer, channel uint16, size int, properties wire.Properties) {
		put(w, method(channel, &wire.BasicPublish{RoutingKey: "q"}), wire.AppendContentHeader(nil, channel, size, properties.Append(nil)))
	}
	opened := func(write func(io.Writer)) func(io.Writer) { return func(w io.Writer) { open(w); write(w) } }
	try(t, []excess{
		{"message", "raise max_message_size", opened(func(w io.Writer) { publish(w, 1, messageBytes+1, wire.Properties{}) })},
		{"frame", "larger than the agreed frame_max", opened(func(w io.Writer) {
			put(w, wire.AppendFrameStart(nil, wire.BodyFrame, 1, frameBytes+1))
		})},
		{"channels", "channel 2048 is beyond", opened(func(w io.Writer) {
			for channel := uint16(2); channel <= 2048; channel++ {
				put(w, method(channel, &wire.ChannelOpen{}))
			}
		})},
		{"consumers", "may have 65536 consumers", opened(func(w io.Writer) {
			for i := range objects + 1 {
				put(w, method(1, &wire.BasicConsume{Queue: "q", ConsumerTag: strconv.Itoa(i)}))
			}
		})},
		{"nesting", "only 100 deep", opened(func(w io.Writer) {
			deep := wire.Table{}
			for range 100 {
				deep = wire.Table{}.Add("", deep)
			}
			publish(w, 1, 0, wire.Properties{wire.Headers: deep})
		})},
		{"time to live", "expiration", opened(func(w io.Writer) {
			publish(w, 1, 0, wire.Properties{wire.Expiration: []byte("315360000001")})
		})},
		{"unfinished messages", "of unfinished messages", opened(func(w io.Writer) {
			for i, size := range []int{messageBytes - 1, messageBytes - 1, 3} {
				channel := uint16(2 + i)
				put(w, method(channel, &wire.ChannelOpen{}))
				publish(w, channel, messageBytes, wire.Properties{})
				inParts(size, func(part []byte, _ bool) {
					put(w, wire.AppendFrame(nil, wire.Frame{Type: wire.BodyFrame, Channel: channel, Payload: part}))
				})
			}
		})},
	})
}
