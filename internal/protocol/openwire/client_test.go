package openwire

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// These tests send what no stock client would, under fake time. The suite in test/jms has the stock clients.

const testMessageBytes = 1 << 20

var testQueue = wire.Destination{Kind: wire.TypeQueue, Name: wire.Text("q")}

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
			Store: memory.New(), Spill: memory.New(), Codecs: message.Codecs{message.OpenWire: Codec{}}, Logger: log,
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
	if n := len(r.server.loggedIn); n != 0 {
		r.t.Errorf("%d connection ids are still taken", n)
	}
}

type client struct {
	t       *testing.T
	conn    net.Conn
	id      wire.Text
	encoder wire.Encoder
	got     chan wire.Command // all but keep-alives; closed with the connection
	beats   int               // the keep-alives, to be read once that is so
	sent    int64
}

// pipe returns the client's end of a connection that nobody reads.
func (r *rig) pipe() net.Conn {
	ours, theirs := net.Pipe()
	r.pipes = append(r.pipes, ours)
	r.wg.Go(func() {
		defer theirs.Close()
		r.server.Serve(theirs, nil)
	})
	return ours
}

func (r *rig) dial() *client {
	c := &client{t: r.t, conn: r.pipe(), encoder: wire.Encoder{Version: wire.MaxVersion}, got: make(chan wire.Command, 1024)}
	r.wg.Go(c.listen)
	return c
}

func (c *client) listen() {
	defer close(c.got)
	for size := make([]byte, wire.SizeBytes); ; {
		if _, err := io.ReadFull(c.conn, size); err != nil {
			return
		}
		frame := make([]byte, wire.FrameSize(size))
		if _, err := io.ReadFull(c.conn, frame); err != nil {
			return
		}
		command, err := (&wire.Decoder{Version: wire.MaxVersion}).Decode(frame)
		if err != nil {
			c.t.Errorf("the broker sent a bad frame: %v", err)
			return
		}
		if beat, ok := command.(*wire.KeepAliveInfo); ok && !beat.ResponseRequired {
			c.beats++
		} else {
			c.got <- command
		}
	}
}

func greeting(inactivity time.Duration) *wire.WireFormatInfo {
	return &wire.WireFormatInfo{
		Version:    wire.MaxVersion,
		Properties: wire.AppendMap(nil, []message.Field{{Name: inactivityProperty, Value: inactivity.Milliseconds()}}),
	}
}

func (r *rig) greet(inactivity time.Duration) *client {
	c := r.dial()
	c.send(greeting(inactivity))
	next[*wire.WireFormatInfo](c)
	next[*wire.BrokerInfo](c)
	return c
}

// logIn returns a client without keep-alives that has a producer.
func (r *rig) logIn(id string) *client { return r.greet(0).logIn(id) }

func (c *client) logIn(id string) *client {
	c.id = wire.Text(id)
	c.call(&wire.ConnectionInfo{ID: wire.ConnectionID{Value: c.id}})
	c.call(&wire.ProducerInfo{ID: c.producer()})
	return c
}

func (c *client) producer() wire.ProducerID {
	return wire.ProducerID{Connection: c.id, Session: 1, Value: 1}
}
func (c *client) consumer() wire.ConsumerID {
	return wire.ConsumerID{Connection: c.id, Session: 1, Value: 1}
}

func (c *client) message(body string) *wire.Message {
	c.sent++
	return &wire.Message{
		Kind: wire.TypeBytesMessage, Producer: c.producer(), ID: wire.MessageID{Producer: c.producer(), Sequence: c.sent},
		Destination: testQueue, Persistent: true, Content: []byte(body),
	}
}

func (c *client) consume(prefetch int32) {
	c.call(&wire.ConsumerInfo{ID: c.consumer(), Destination: testQueue, Prefetch: prefetch})
}

// write ignores a failure: what the broker has answered by then tells more.
func (c *client) write(frame []byte) { _, _ = c.conn.Write(frame) }

func (c *client) send(command wire.Command) { c.write(c.encoder.Append(nil, command)) }

func (c *client) ask(command wire.Command) {
	command.Head().ResponseRequired = true
	c.send(command)
}

func (c *client) call(command wire.Command) {
	c.t.Helper()
	c.ask(command)
	next[*wire.Response](c)
}

func (c *client) refuses(command wire.Command, class class, text string) {
	c.t.Helper()
	c.ask(command)
	c.check(next[*wire.ExceptionResponse](c).Exception, class, text)
}

func (c *client) check(got wire.Throwable, class class, text string) {
	c.t.Helper()
	if got.Class.String() != string(class) || !strings.Contains(got.Message.String(), text) {
		c.t.Errorf("got %v, want %s with %q", got, class, text)
	}
}

func (c *client) receives(body string) *wire.Message {
	c.t.Helper()
	m := &next[*wire.MessageDispatch](c).Message
	if string(m.Content) != body {
		c.t.Fatalf("received %.50q, want %.50q", m.Content, body)
	}
	return m
}

// quiet checks that the broker has nothing more to say for now.
func (c *client) quiet() {
	c.t.Helper()
	if synctest.Wait(); len(c.got) > 0 {
		c.t.Fatalf("the broker sent %+v", <-c.got)
	}
}

// closed waits for the broker to end the connection, and returns how long that took.
func (c *client) closed() time.Duration {
	c.t.Helper()
	start := time.Now()
	if command, open := <-c.got; open {
		c.t.Fatalf("the broker sent %+v instead of closing", command)
	}
	return time.Since(start)
}

func next[T wire.Command](c *client) T {
	c.t.Helper()
	command := <-c.got
	got, ok := command.(T)
	if !ok {
		c.t.Fatalf("the broker sent %T %+v, want %T", command, command, got)
	}
	return got
}
