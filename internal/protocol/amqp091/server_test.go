package amqp091

import (
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// converse sends input to a new broker under fake time, and returns how long the server took to end the connection.
func converse(t *testing.T, input []byte, reads bool) (took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		quiet, durable, spill := slog.New(slog.DiscardHandler), memory.New(), memory.New()
		b, err := broker.Open(broker.Options{Store: durable, Spill: spill, Codecs: message.Codecs{message.AMQP091: Codec{}}, Logger: quiet})
		if err != nil {
			t.Fatal(err)
		}
		client, server := net.Pipe()
		go func() { _, _ = client.Write(input) }()
		if reads {
			go func() { _, _ = io.Copy(io.Discard, client) }()
		}
		began := time.Now()
		(&Server{Host: protocol.Host{Hub: b.Hub, Auth: auth.Guest{}, Logger: quiet, MaxMessageBytes: 1 << 20}}).Serve(server, []byte(wire.ProtocolHeader))
		took = time.Since(began)
		if open := b.Connections(); len(open) > 0 {
			t.Errorf("the broker still has %+v", open)
		}
		b.Close()
		_, _, _ = client.Close(), durable.Close(), spill.Close()
	})
	return took
}

func frames(channel uint16, methods ...wire.Method) (b []byte) {
	for _, m := range methods {
		b = wire.AppendMethod(b, channel, m)
	}
	return b
}

// opening logs in with a heartbeat of five seconds, and opens channel 1.
var opening = slices.Concat(frames(0,
	&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: []byte("\x00guest\x00guest")},
	&wire.ConnectionTuneOk{Heartbeat: 5}, &wire.ConnectionOpen{VirtualHost: "/"},
), frames(1, &wire.ChannelOpen{}))

func TestSilentAndDeafClientsAreCutOff(t *testing.T) {
	const closing = time.Second
	noHeartbeat := frames(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: []byte("\x00guest\x00guest")},
		&wire.ConnectionTuneOk{}, &wire.ConnectionOpen{VirtualHost: "/"})
	for name, c := range map[string]struct {
		input []byte
		reads bool
		want  time.Duration
	}{
		"in the handshake":     {opening[:20], true, handshakeTimeout + closing},
		"after two heartbeats": {opening, true, 10*time.Second + closing},
		"that never reads":     {noHeartbeat, false, 30 * time.Second},
	} {
		if took := converse(t, c.input, c.reads); took != c.want {
			t.Errorf("a client %s was cut off after %v, want %v", name, took, c.want)
		}
	}
}

// FuzzSession checks that no input makes a connection panic, hang or stay in the broker.
func FuzzSession(f *testing.F) {
	publish := wire.AppendContentHeader(frames(1, &wire.BasicPublish{RoutingKey: "q", Mandatory: true}), 1, 1, []byte{0x10, 0, 2})
	publish = wire.AppendFrame(publish, wire.Frame{Type: wire.BodyFrame, Channel: 1, Payload: []byte("m")})
	declare := frames(1, &wire.QueueDeclare{Queue: "q", Durable: true, Arguments: wire.Table{}.Add("x-max-length", 1)})
	f.Add(slices.Concat(declare, frames(1, &wire.ConfirmSelect{}, &wire.BasicConsume{Queue: "q"}), publish, publish,
		frames(1, &wire.BasicNack{Multiple: true, Requeue: true}, &wire.QueueDelete{Queue: "q"}, &wire.ChannelClose{})))
	f.Add(slices.Concat(declare, frames(1, wire.TxSelect), publish,
		frames(1, wire.TxCommit, &wire.BasicGet{}, &wire.BasicAck{DeliveryTag: 1}, wire.TxRollback), frames(0, &wire.ConnectionClose{})))
	f.Add(slices.Concat(declare, frames(1, &wire.ExchangeDeclare{Exchange: "e", Type: "headers"},
		&wire.QueueBind{Exchange: "e", Arguments: wire.Table{}.Add("x-match", "any").Add("a", 1)}, &wire.ExchangeDelete{Exchange: "e"})))
	f.Fuzz(func(t *testing.T, input []byte) {
		if took := converse(t, slices.Concat(opening, input), true); took > time.Minute {
			t.Errorf("the connection lasted %v", took)
		}
	})
}
