package hornetq

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// These tests send what no stock client would, under fake time. The suite in test/jms has the stock clients.

const (
	testMessageBytes = 1 << 20
	testChannel      = wire.FirstSessionChannel
	testQueue        = "jms.queue.q"
)

type rig struct {
	t      *testing.T
	broker *broker.Broker
	server *Server
	wg     sync.WaitGroup
	pipes  []net.Conn
}

// withServer runs a test in a bubble, which fails if a goroutine outlives the connections and the broker.
func withServer(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		b, err := broker.Open(broker.Options{
			Store: memory.New(), Spill: memory.New(), Codecs: message.Codecs{message.Core: Codec{}}, Logger: log,
		})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{t: t, broker: b, server: &Server{Host: protocol.Host{Hub: b.Hub, Auth: auth.Guest{}, Logger: log, MaxMessageBytes: testMessageBytes}}}
		defer b.Close()
		defer r.hangUp()
		test(r)
	})
}

func (r *rig) hangUp() {
	for _, pipe := range r.pipes {
		_ = pipe.Close()
	}
	r.wg.Wait()
	if n := len(r.server.holders); n != 0 {
		r.t.Errorf("%d names are still held", n)
	}
}

func (r *rig) policy(settings map[string]any) {
	file := &define.VHostDefinitions{Policies: []policy.Policy{{Pattern: "q", Settings: policy.Must(settings)}}}
	if err := r.broker.Apply(define.Definitions{define.DefaultVHost: file}); err != nil {
		r.t.Fatal(err)
	}
}

type client struct {
	t       *testing.T
	conn    net.Conn
	version wire.Version
	got     chan []byte // all frames but pings; closed with the connection
}

func (r *rig) connect(version wire.Version) *client {
	ours, theirs := net.Pipe()
	r.pipes = append(r.pipes, ours)
	r.wg.Go(func() {
		defer theirs.Close()
		r.server.Serve(theirs, nil)
	})
	c := &client{t: r.t, conn: ours, version: version, got: make(chan []byte, 1<<12)}
	r.wg.Go(c.read)
	return c
}

func (c *client) read() {
	defer close(c.got)
	for {
		size := make([]byte, wire.SizeBytes)
		if _, err := io.ReadFull(c.conn, size); err != nil {
			return
		}
		frame := append(size, make([]byte, wire.Size(size))...)
		if _, err := io.ReadFull(c.conn, frame[wire.SizeBytes:]); err != nil {
			return
		}
		if t, _ := wire.Head(frame); t != wire.TypePing && len(c.got) < cap(c.got) {
			c.got <- frame
		}
	}
}

func newSession(version wire.Version) *wire.CreateSession {
	return &wire.CreateSession{
		Name: "s", Channel: testChannel, Version: version, LargeBytes: 1000, AutoCommitSends: true, AutoCommitAcks: true,
		ConfirmationWindow: -1,
	}
}

func (r *rig) open(session *wire.CreateSession) *client {
	r.t.Helper()
	c := r.connect(session.Version)
	c.sendOn(wire.ControlChannel, wire.TypeCreateSession, session)
	c.expect(wire.TypeSessionCreated)
	return c
}

func (c *client) frame(channel int64, t wire.Type, p wire.Packet) []byte {
	return new(wire.Coder).Append(nil, wire.Frame{Type: t, Channel: channel, Packet: p}, c.version)
}

// write returns when the broker is at rest.
func (c *client) write(data []byte) {
	_, _ = c.conn.Write(data) // what the broker sends shows whether it has hung up
	synctest.Wait()
}

func (c *client) sendOn(channel int64, t wire.Type, p wire.Packet) { c.write(c.frame(channel, t, p)) }
func (c *client) send(t wire.Type, p wire.Packet)                  { c.sendOn(testChannel, t, p) }

func (c *client) expect(t wire.Type) wire.Packet {
	c.t.Helper()
	if len(c.got) == 0 {
		c.t.Fatalf("no packet has come, want one of type %d", t)
	}
	f, err := new(wire.Coder).Decode(<-c.got, c.version)
	if err != nil || f.Type != t {
		c.t.Fatalf("got type %d, %+v (%v), want type %d", f.Type, f.Packet, err, t)
	}
	return f.Packet
}

func (c *client) expectNothing() {
	c.t.Helper()
	if len(c.got) > 0 {
		c.expect(0)
	}
}

func (c *client) expectException(want code, text string) {
	c.t.Helper()
	if e := c.expect(wire.TypeException).(*wire.Response); code(e.Code) != want || !strings.Contains(e.Text, text) {
		c.t.Fatalf("got %+v, want the code %d and %q", e, want, text)
	}
}

func (c *client) expectEnd() {
	c.t.Helper()
	if frame, open := <-c.got; open {
		c.t.Fatalf("got % x, want the end of the connection", frame)
	}
}

func newSend(body string, properties ...any) *wire.Send {
	p := &wire.Send{Message: wire.Message{Address: wire.NewText(testQueue), Durable: true, Priority: 4, Body: []byte(body)}, Answer: true}
	for i := 0; i < len(properties); i += 2 {
		p.Properties.Put(properties[i].(string), properties[i+1])
	}
	return p
}

func (c *client) publish(body string, properties ...any) {
	c.t.Helper()
	c.send(wire.TypeSend, newSend(body, properties...))
	c.expect(wire.TypeNull)
}

func (c *client) consume(credit int32) {
	c.t.Helper()
	c.send(wire.TypeCreateConsumer, &wire.CreateConsumer{Queue: testQueue, Answer: true})
	c.expect(c.version.QueueInfoType())
	c.send(wire.TypeStart, wire.Empty{})
	c.send(wire.TypeConsumerCredit, &wire.ConsumerControl{Credit: credit})
}

func (c *client) receive(want string) *wire.Receive {
	c.t.Helper()
	p := c.expect(wire.TypeReceive).(*wire.Receive)
	if string(p.Body) != want {
		c.t.Fatalf("got the body %q, want %q", p.Body, want)
	}
	return p
}

func (c *client) holds(want int64) {
	c.t.Helper()
	c.send(wire.TypeQueueQuery, &wire.Name{Value: testQueue})
	if got := c.expect(c.version.QueueInfoType()).(*wire.QueueInfo).Messages; got != want {
		c.t.Fatalf("the queue has %d messages, want %d", got, want)
	}
}
