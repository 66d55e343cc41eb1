//go:build long && linux

package limits

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

func TestOpenWire(t *testing.T) {
	id := wire.ConnectionID{Value: wire.Text("c")}
	producer := func(n int64) wire.ProducerID { return wire.ProducerID{Connection: id.Value, Session: 1, Value: n} }
	queue := func(name string) wire.Destination {
		return wire.Destination{Kind: wire.TypeQueue, Name: wire.Text(name)}
	}
	// asking sends so many commands, each of which asks for an answer.
	asking := func(n int64, command func(i int64) wire.Command) func(io.Writer) {
		return func(w io.Writer) {
			encoder := wire.Encoder{Version: wire.MaxVersion}
			put(w, encoder.Append(nil, &wire.WireFormatInfo{Version: wire.MaxVersion, Properties: wire.AppendMap(nil, nil)}),
				encoder.Append(nil, &wire.ConnectionInfo{ID: id}), encoder.Append(nil, &wire.ProducerInfo{ID: producer(0)}))
			for i := range n {
				c := command(i + 1)
				c.Head().ResponseRequired = true
				put(w, encoder.Append(nil, c))
			}
		}
	}
	send := func(to string, size int) func(io.Writer) {
		return asking(1, func(int64) wire.Command {
			return &wire.Message{
				Kind: wire.TypeBytesMessage, Producer: producer(0), ID: wire.MessageID{Producer: producer(0), Sequence: 1},
				Destination: queue(to), Content: make([]byte, size),
			}
		})
	}
	try(t, []excess{
		{"message", "a message of 134217729 bytes", send("q", messageBytes+1)},
		{"message's frame", "a frame of", send("q", messageBytes+1<<20)},
		{"name", "1 to 1024 bytes", send(strings.Repeat("q", 1025), 0)},
		{"list", "1024 destinations", send(strings.Repeat("q,", 1024)+"q", 0)},
		{"command", "limit of 139264", func(w io.Writer) {
			asking(0, nil)(w)
			put(w, []byte{0, 2, 0x20, 1, byte(wire.TypeConsumerInfo)})
		}},
		{"nesting", "more than 32 levels", asking(1, func(int64) wire.Command {
			deep := &wire.RemoveInfo{ID: &id}
			for range 32 {
				deep = &wire.RemoveInfo{ID: deep}
			}
			return deep
		})},
		{"producers", "65536 producers and consumers", asking(objects, func(i int64) wire.Command { return &wire.ProducerInfo{ID: producer(i)} })},
		{"consumers", "65536 producers and consumers", asking(objects, func(i int64) wire.Command {
			return &wire.ConsumerInfo{ID: wire.ConsumerID{Connection: id.Value, Session: 1, Value: i}, Destination: queue("q"), Prefetch: 1}
		})},
		{"transactions", "65536 open transactions", asking(objects+1, func(i int64) wire.Command {
			return &wire.TransactionInfo{Connection: id, ID: wire.TransactionID{Kind: wire.TypeLocalTransactionID, Connection: id, Value: i}}
		})},
		{"XA branches", "100000 unfinished", asking(100_001, func(i int64) wire.Command {
			xid := wire.TransactionID{Kind: wire.TypeXATransactionID, Global: strconv.AppendInt(nil, i, 10)}
			return &wire.TransactionInfo{Connection: id, ID: xid}
		})},
	})
}
