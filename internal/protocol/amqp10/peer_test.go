package amqp10

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// These tests send what no stock client would, under fake time. The suites in test/amqp10 have the stock clients.

const testMessageBytes = 1 << 20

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
			Store: memory.New(), Spill: memory.New(), Codecs: message.Codecs{message.AMQP10: Codec{}}, Logger: log,
		})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{t: t, broker: b, server: &Server{Host: protocol.Host{Hub: b.Hub, Auth: b.Logins, Logger: log, MaxMessageBytes: testMessageBytes}}}
		defer func() {
			for _, pipe := range r.pipes {
				_ = pipe.Close()
			}
			r.wg.Wait()
			b.Close()
		}()
		test(r)
	})
}

type peer struct {
	t       *testing.T
	conn    net.Conn
	got     chan wire.Frame // a protocol header comes as a payload; closed with the connection
	beats   atomic.Int32
	sent    uint32
	channel uint16
}

func (r *rig) dial(header string) *peer {
	ours, theirs := net.Pipe()
	r.pipes = append(r.pipes, ours)
	p := &peer{t: r.t, conn: ours, got: make(chan wire.Frame, 1<<14)}
	r.wg.Go(func() {
		defer theirs.Close()
		r.server.Serve(theirs, nil)
	})
	r.wg.Go(p.listen)
	p.write([]byte(header))
	<-p.got
	return p
}

func (p *peer) listen() {
	defer close(p.got)
	for {
		b := make([]byte, wire.FrameStartBytes)
		if _, err := io.ReadFull(p.conn, b); err != nil {
			return
		}
		if string(b[:4]) == "AMQP" {
			p.got <- wire.Frame{Payload: b}
			continue
		}
		size, err := wire.FrameSize(b, maxFrameBytes)
		b = append(b, make([]byte, max(size-len(b), 0))...)
		if _, readErr := io.ReadFull(p.conn, b[wire.FrameStartBytes:]); readErr != nil {
			return
		}
		f, parseErr := wire.ParseFrame(b)
		if err = errors.Join(err, parseErr); err != nil {
			p.t.Errorf("the broker sent a bad frame: %v", err)
		} else if f.Performative == nil {
			p.beats.Add(1)
		} else {
			p.got <- f
		}
	}
}

func greeting() *wire.Open { return &wire.Open{ContainerID: "peer", MaxFrameSize: maxFrameBytes} }

// connect returns a peer with a session whose window takes so many frames.
func (r *rig) connect(open *wire.Open, window uint32) *peer {
	p := r.dial(wire.ProtocolHeader)
	p.send(open)
	p.expect(&wire.Open{})
	p.begin(0, window)
	return p
}

func (r *rig) peer() *peer { return r.connect(greeting(), 1000) }

func (p *peer) begin(channel uint16, window uint32) {
	p.channel = channel
	p.send(&wire.Begin{IncomingWindow: window})
	p.expect(&wire.Begin{})
}

// write ignores a failure: what the broker has answered by then tells more.
func (p *peer) write(b []byte) { _, _ = p.conn.Write(b) }

func frame(kind byte, channel uint16, v wire.Composite, payload ...byte) []byte {
	return append(new(wire.Coder).AppendFrame(nil, kind, channel, v, len(payload)), payload...)
}

func (p *peer) send(v wire.Composite, payload ...byte) {
	p.write(frame(wire.AMQPFrame, p.channel, v, payload...))
}

// expect reads the next frame into v, and returns its payload.
func (p *peer) expect(v wire.Composite) []byte {
	p.t.Helper()
	f := <-p.got
	if err := new(wire.Coder).Read(f.Performative, v); err != nil {
		p.t.Fatalf("%v: %q", err, f.Performative)
	}
	return f.Payload
}

func (p *peer) quiet() {
	p.t.Helper()
	if synctest.Wait(); len(p.got) > 0 {
		p.t.Fatalf("the broker sent %q", (<-p.got).Performative)
	}
}

func (p *peer) blames(value wire.Value, condition wire.Condition, text string) {
	p.t.Helper()
	var e wire.Error
	if err := new(wire.Coder).Read(value, &e); err != nil || e.Condition != condition || !strings.Contains(e.Description, text) {
		p.t.Errorf("got %v, want %s with %q", &e, condition, text)
	}
}

func (p *peer) closed(condition wire.Condition, text string) {
	p.t.Helper()
	var c wire.Close
	p.expect(&c)
	p.blames(c.Error, condition, text)
	if f, open := <-p.got; open {
		p.t.Errorf("after a close came %q", f.Performative)
	}
}

func sending(handle uint32, address string) *wire.Attach {
	return &wire.Attach{Name: wire.Encode("s"), Handle: handle, Target: wire.Encode(&wire.Target{Terminus: wire.Terminus{Address: address}})}
}

func receiving(handle uint32, address string) *wire.Attach {
	return &wire.Attach{
		Name: wire.Encode("r"), Handle: handle, Receiver: true, Source: wire.Encode(&wire.Source{Terminus: wire.Terminus{Address: address}}),
	}
}

func (p *peer) attach(a *wire.Attach) {
	p.t.Helper()
	p.send(a)
	if p.expect(&wire.Attach{}); !a.Receiver {
		p.expect(&wire.Flow{})
	}
}

func body(value any) []byte {
	return wire.Encode(wire.Described{Descriptor: wire.TypeValue, Value: value})
}

func (p *peer) transfer(handle uint32) *wire.Transfer {
	p.sent++
	return &wire.Transfer{Handle: handle, DeliveryID: wire.Some(p.sent)}
}

// publish sends a message, and returns its outcome.
func (p *peer) publish(handle uint32, payload []byte) wire.Value {
	p.t.Helper()
	p.send(p.transfer(handle), payload...)
	var d wire.Disposition
	p.expect(&d)
	return d.State
}

func credit(handle, count, n uint32) *wire.Flow {
	return &wire.Flow{IncomingWindow: 1000, Handle: wire.Some(handle), DeliveryCount: wire.Some(count), LinkCredit: wire.Some(n)}
}

func (p *peer) receives(text string) (t wire.Transfer) {
	p.t.Helper()
	if got := p.expect(&t); !bytes.HasSuffix(got, body(text)) {
		p.t.Fatalf("got %.100q, want %q", got, text)
	}
	return t
}
