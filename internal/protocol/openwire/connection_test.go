package openwire

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
)

func TestDetect(t *testing.T) {
	frame := (&wire.Encoder{}).Append(nil, greeting(0))
	for n := range frame {
		if got := Detect(frame[:n]); got != (n >= 13) {
			t.Errorf("%d bytes of a greeting: %v", n, got)
		}
	}
	if Detect([]byte("GET /ActiveMQ HTTP/1.1")) {
		t.Error("HTTP was taken for OpenWire")
	}
}

func frameOf(size uint32, content ...byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, size), content...)
}

func TestBadFrameEndsOnlyItsConnection(t *testing.T) {
	var nested wire.Structure
	for range wire.MaxDepth + 1 {
		nested = &wire.RemoveInfo{ID: nested}
	}
	encoder := wire.Encoder{Version: wire.MaxVersion}
	for reason, frame := range map[string][]byte{
		"raise max_message_size":      frameOf(testMessageBytes+headerBytes+1, byte(wire.TypeTextMessage)),
		"4294967295 bytes is over":    frameOf(1<<32-1, byte(wire.TypeTextMessage)),
		"over the limit of 139264":    frameOf(socket.MaxPeek+1, byte(wire.TypeConsumerInfo)),
		"type 99 is not":              frameOf(1, 99),
		"type 0 is not":               frameOf(0, 0),
		"longer than the bytes":       frameOf(3, byte(wire.TypeMessageAck), 0, 0),
		"follow its last field":       frameOf(7, byte(wire.TypeKeepAliveInfo), 0, 0, 0, 0, 0, 0),
		"levels deep":                 encoder.Append(nil, &wire.RemoveInfo{ID: nested}),
		"not one that a client sends": encoder.Append(nil, &wire.MessageDispatch{}),
	} {
		t.Run(reason, func(t *testing.T) {
			withServer(t, func(r *rig) {
				bad, good := r.logIn("bad"), r.logIn("good")
				bad.consume(1)
				good.call(good.message("a"))
				bad.receives("a")
				bad.write(frame)
				bad.check(next[*wire.ConnectionError](bad).Exception, general, reason)
				bad.closed()

				good.send(&wire.ConsumerInfo{ID: good.consumer(), Destination: testQueue, Prefetch: 1})
				if m := good.receives("a"); m.Redeliveries != 1 {
					r.t.Errorf("it has been redelivered %d times, want 1", m.Redeliveries)
				}
			})
		})
	}
}

func TestNothingIsServedBeforeALogin(t *testing.T) {
	withServer(t, func(r *rig) {
		early := r.greet(0)
		early.refuses(&wire.ConsumerInfo{Destination: testQueue}, illegalState, "has not logged in")
		early.closed()

		large := r.greet(0)
		large.write(frameOf(socket.MaxPeek+1, byte(wire.TypeBytesMessage)))
		large.check(next[*wire.ConnectionError](large).Exception, general, "over the limit")
		large.closed()

		stranger := r.greet(0)
		stranger.refuses(&wire.ConnectionInfo{User: wire.Text("guest"), Password: wire.Text("x")}, security, "login refused")
		stranger.closed()
	})
}

func TestOldVersionIsRefused(t *testing.T) {
	withServer(t, func(r *rig) {
		c := r.dial()
		c.send(&wire.WireFormatInfo{Version: wire.MinVersion - 1})
		next[*wire.WireFormatInfo](c)
		c.check(next[*wire.ConnectionError](c).Exception, general, "versions 9 to 12")
		c.closed()
	})
}

func TestGreetingThatTricklesIsCutOff(t *testing.T) {
	withServer(t, func(r *rig) {
		c := r.dial()
		r.wg.Go(func() {
			for _, b := range c.encoder.Append(nil, greeting(0)) {
				c.write([]byte{b})
				<-time.After(time.Second)
			}
		})
		if took := c.closed(); took > negotiationTimeout+time.Second {
			r.t.Errorf("it was closed after %v", took)
		}
	})
}

func TestSilentClientLosesItsMessages(t *testing.T) {
	withServer(t, func(r *rig) {
		silent, other := r.greet(30*time.Second).logIn("silent"), r.logIn("other")
		silent.consume(1)
		other.call(other.message("a"))
		silent.receives("a")
		other.consume(1)

		if took := silent.closed(); took < 45*time.Second || took > 46*time.Second || silent.beats != 4 {
			r.t.Errorf("it was closed after %v and %d keep-alives, want 45s and 4", took, silent.beats)
		}
		other.receives("a")
	})
}

func TestKeepAlivesHoldAConnectionOpen(t *testing.T) {
	withServer(t, func(r *rig) {
		c := r.greet(30 * time.Second)
		for range 20 {
			<-time.After(25 * time.Second)
			c.ask(&wire.KeepAliveInfo{})
		}
		c.logIn("late").send(&wire.ShutdownInfo{})
		if c.closed(); c.beats != 60 {
			r.t.Errorf("got %d keep-alives, want an answer to each of 20 and two between", c.beats)
		}
	})
}

func TestClientThatReadsNothingIsCutOff(t *testing.T) {
	withServer(t, func(r *rig) {
		conn, encoder := r.pipe(), wire.Encoder{Version: wire.MaxVersion}
		request := encoder.Append(nil, &wire.KeepAliveInfo{Header: wire.Header{ResponseRequired: true}})
		_, err := conn.Write(encoder.Append(nil, greeting(0)))
		for n := 0; err == nil; n++ {
			if _, err = conn.Write(request); n > 100 {
				r.t.Fatal("the broker goes on collecting answers")
			}
		}
	})
}

func TestConnectionIDIsTakenOverOnlyByItsOwner(t *testing.T) {
	withServer(t, func(r *rig) {
		info := func(clientID string, failover bool) *wire.ConnectionInfo {
			return &wire.ConnectionInfo{ID: wire.ConnectionID{Value: wire.Text("id")}, ClientID: wire.Text(clientID), FaultTolerant: failover}
		}
		old, other := r.greet(0), r.greet(0)
		old.call(info("owner", true))
		other.refuses(info("stranger", true), illegalState, "is in use")
		other.refuses(info("owner", false), illegalState, "is in use")
		old.call(&wire.SessionInfo{})

		other.call(info("owner", true))
		old.closed()
	})
}

func TestShutdownIsNoErrorToAFailoverClient(t *testing.T) {
	withServer(t, func(r *rig) {
		plain, c := r.logIn("plain"), r.greet(0)
		c.call(&wire.ConnectionInfo{FaultTolerant: true})
		r.broker.Shutdown()
		c.ask(&wire.DestinationInfo{Destination: testQueue})
		c.closed()
		plain.check(next[*wire.ConnectionError](plain).Exception, general, "")
		plain.closed()

		late := r.greet(0)
		late.ask(&wire.ConnectionInfo{})
		late.closed()
	})
}

// FuzzSession feeds frames to a connection that has logged in. The broker must go on serving others.
func FuzzSession(f *testing.F) {
	c := &client{id: wire.Text("fuzz"), encoder: wire.Encoder{Version: wire.MaxVersion}}
	for _, id := range []wire.TransactionID{localTx, branch} {
		m := c.message("a")
		m.Transaction, m.Group = id, wire.Text("g")
		var seed []byte
		for _, command := range []wire.Command{
			&wire.ConsumerInfo{ID: c.consumer(), Destination: testQueue, Selector: wire.Text("n IS NULL")},
			&wire.ConsumerInfo{ID: wire.ConsumerID{Connection: c.id}, Destination: topic(advisoryPrefix + ">")},
			&wire.DestinationInfo{Destination: temporary},
			c.message("b"), &wire.MessagePull{Consumer: c.consumer(), TimeoutMillis: 5},
			&wire.TransactionInfo{ID: id}, m,
			&wire.MessageAck{Consumer: c.consumer(), Transaction: id, Kind: wire.AckStandard, Last: m.ID},
			&wire.TransactionInfo{ID: id, Operation: wire.TxPrepare}, &wire.TransactionInfo{ID: id, Operation: wire.TxCommitOnePhase},
			&wire.RemoveInfo{ID: &wire.SessionID{Connection: c.id, Value: 1}}, &wire.RemoveInfo{ID: &wire.ConnectionID{}},
		} {
			seed = c.encoder.Append(seed, command)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		withServer(t, func(r *rig) {
			c := r.logIn("fuzz")
			r.wg.Go(func() {
				for range c.got {
					continue
				}
			})
			c.write(frames)
			other := r.logIn(strings.Repeat("x", len(frames)%60_000+100))
			other.call(&wire.SessionInfo{})
		})
	})
}
