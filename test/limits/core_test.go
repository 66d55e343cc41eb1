//go:build long && linux

package limits

import (
	"io"
	"strconv"
	"testing"

	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
)

func TestCore(t *testing.T) {
	const greeting, version = "ARTEMIS", wire.Correlated
	frame := func(session int64, t wire.Type, p wire.Packet) []byte {
		return new(wire.Coder).Append(nil, wire.Frame{Type: t, Channel: wire.FirstSessionChannel + session, Packet: p}, version)
	}
	sessions := func(n int64, write func(io.Writer)) func(io.Writer) {
		return func(w io.Writer) {
			put(w, []byte(greeting))
			for i := range n {
				put(w, frame(wire.ControlChannel-wire.FirstSessionChannel, wire.TypeCreateSession, &wire.CreateSession{
					Name: strconv.FormatInt(i, 10), Channel: wire.FirstSessionChannel + i, Version: version,
					AutoCommitSends: true, ConfirmationWindow: -1,
				}))
			}
			write(w)
		}
	}
	message := func(size int) *wire.Send {
		return &wire.Send{Message: wire.Message{Address: wire.NewText("jms.queue.q"), Body: make([]byte, size)}, Answer: true}
	}
	send := func(size int) func(io.Writer) {
		return func(w io.Writer) { put(w, frame(0, wire.TypeSend, message(size))) }
	}
	large := func(w io.Writer, session int64, size int, finished bool) {
		put(w, frame(session, wire.TypeSendLarge, message(0)))
		inParts(size, func(part []byte, more bool) {
			put(w, frame(session, wire.TypeSendChunk, &wire.Chunk{Bytes: part, Continues: more || !finished, Answer: finished && !more}))
		})
	}
	try(t, []excess{
		{"message", "the message is over the limit", sessions(1, send(messageBytes+1))},
		{"message's frame", "a frame of", sessions(1, send(messageBytes+2<<20))},
		{"frame before a login", "to 139264", sessions(0, send(136<<10))},
		{"large message", "the message is over the limit", sessions(1, func(w io.Writer) { large(w, 0, messageBytes+1, true) })},
		{"unfinished messages", "unfinished large messages", sessions(5, func(w io.Writer) {
			for session := range int64(4) {
				large(w, session, messageBytes-1024, false)
			}
			large(w, 4, 4096, true)
		})},
		{"sessions", "65536 sessions and consumers", sessions(objects+1, func(io.Writer) {})},
		{"consumers", "65536 sessions and consumers", sessions(1, func(w io.Writer) {
			for id := range int64(objects) {
				put(w, frame(0, wire.TypeCreateConsumer, &wire.CreateConsumer{ID: id, Queue: "jms.queue.q", Answer: true}))
			}
		})},
	})
}
