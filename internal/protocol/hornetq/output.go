package hornetq

import (
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
	"github.com/pabal-mq/pabal/internal/session"
)

// output is the writer's side of a connection. The reader may use only the outbox and blocked.
type output struct {
	*session.Outbox
	w       *socket.Writer
	blocked atomic.Int32 // the logins whose sends a full queue or store holds back

	coder wire.Coder
	// What is needed for each message, and would otherwise be allocated.
	response   wire.Response
	receive    wire.Receive
	properties wire.Properties
}

// channel is one of a connection's streams of packets.
type channel struct {
	out     *output
	id      int64
	version wire.Version
}

// send has the writer write a packet.
func (ch channel) send(t wire.Type, p wire.Packet) { ch.out.Do(func() { ch.write(t, p) }) }

// write is for the writer. It returns the size of the frame.
func (ch channel) write(t wire.Type, p wire.Packet) int {
	w := ch.out.w
	before := len(w.Buffer())
	buf := ch.out.coder.Append(w.Buffer(), wire.Frame{Type: t, Channel: ch.id, Packet: p}, ch.version)
	w.Put(buf)
	w.EndFrame()
	return len(buf) - before
}

// answer writes the result of a request. It is for the writer.
func (ch channel) answer(correlation int64, err error) {
	switch {
	case err == nil:
		ch.out.response.Correlation = correlation
		ch.write(wire.TypeNull, &ch.out.response)
	case fault.CodeOf(err) == fault.Stopped: // the outcome is unknown, as after any lost connection
		ch.out.Close()
	default:
		ch.write(wire.TypeException, &wire.Response{Code: int32(codeOf(err)), Text: err.Error(), Correlation: correlation})
	}
}
