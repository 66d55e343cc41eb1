package amqp10

import (
	"bytes"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/protocol/rabbitmq"
)

func TestTheBareMessageIsKeptByteForByte(t *testing.T) {
	// No encoder would write it so: a descriptor by name, wide forms, a decimal and an array.
	bare := slices.Concat(
		[]byte{0}, wire.Encode(wire.Symbol("amqp:properties:list")), []byte("\xd0\x00\x00\x00\x0b\x00\x00\x00\x02\xb1\x00\x00\x00\x01i\x40"),
		[]byte("\x00\x53\x74\xc1\x09\x02\xa1\x01d\x74\x01\x02\x03\x04"), []byte("\x00\x53\x77\xe0\x04\x02\x50\x01\x02"))
	withServer(t, func(r *rig) {
		p := r.peer()
		p.attach(sending(0, "q"))
		for i, address := range []string{"q", "/queues/q"} {
			p.publish(0, append(wire.Encode(&wire.Header{Durable: true}), bare...))
			p.attach(receiving(uint32(1+i), address))
			p.send(credit(uint32(1+i), 0, 1))
			if got := p.expect(&wire.Transfer{}); !bytes.HasSuffix(got, bare) {
				t.Errorf("from %s came %q", address, got)
			}
		}
	})
}

func TestRabbitMQsAddressesCreateQueuesWithItsDefaults(t *testing.T) {
	withServer(t, func(r *rig) {
		p := r.peer()
		p.attach(sending(0, "/queue/by-sender"))
		p.attach(receiving(1, "/queue/by-receiver"))
		admin, err := r.broker.Admin("")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"by-sender", "by-receiver"} {
			q, err := admin.Queue(name)
			if err != nil || !reflect.DeepEqual(q.Defaults, rabbitmq.Defaults) {
				t.Errorf("%s has the defaults %v (%v), want %v", name, q.Defaults, err, rabbitmq.Defaults)
			}
		}
	})
}

func TestASmallWindowHoldsFramesAndLeavesMessagesToOthers(t *testing.T) {
	withServer(t, func(r *rig) {
		p, slow := r.peer(), r.connect(&wire.Open{MaxFrameSize: wire.MinFrameBytes}, 1)
		p.attach(sending(0, "q"))
		slow.attach(receiving(0, "q"))
		flow := credit(0, 0, math.MaxUint32)
		flow.IncomingWindow = 1
		slow.send(flow)
		text := strings.Repeat("x", 2000)
		p.publish(0, body(text))
		var first wire.Transfer
		whole := slow.expect(&first)
		slow.quiet()

		p.publish(0, body("second"))
		p.attach(receiving(1, "q"))
		p.send(credit(1, 0, 1))
		p.receives("second")

		flow.LinkCredit, flow.Drain = wire.Some(5), true
		for part := first; part.More; {
			flow.NextIncomingID = wire.Some(flow.NextIncomingID.N + 1)
			slow.send(flow)
			whole = append(whole, slow.expect(&part)...)
			flow.Handle = wire.Optional{}
		}
		var drained wire.Flow
		if slow.expect(&drained); !bytes.HasSuffix(whole, body(text)) || drained.DeliveryCount.N != 5 || drained.LinkCredit.N != 0 {
			t.Errorf("got %d bytes, and then %+v", len(whole), drained)
		}
	})
}

func TestCreditCountsFromWhatTheClientHadSeen(t *testing.T) {
	withServer(t, func(r *rig) {
		p := r.peer()
		p.attach(sending(0, "q"))
		for _, text := range []string{"a", "b", "c", "d"} {
			p.publish(0, body(text))
		}
		p.attach(receiving(1, "q"))
		p.send(credit(1, 0, 2))
		p.receives("a")
		p.receives("b")
		flow := credit(1, 1, 2)
		flow.Echo = true
		p.send(flow)
		p.receives("c")
		if p.expect(flow); flow.DeliveryCount.N != 3 || flow.LinkCredit.N != 0 {
			t.Errorf("the echo is %+v", flow)
		}

		p.send(&wire.Disposition{Receiver: true, First: 1, Last: wire.Some(math.MaxInt32), Settled: true, State: wire.Accepted})
		p.send(&wire.Disposition{Receiver: true, First: 0, Settled: true}) // the default outcome
		p.quiet()
		p.send(credit(1, 3, 10))
		p.receives("a")
		p.receives("d")
		p.quiet()
	})
}

func TestLinksInterleaveAndAnAbortedDeliveryIsDropped(t *testing.T) {
	withServer(t, func(r *rig) {
		p := r.peer()
		p.attach(sending(0, "q"))
		p.attach(sending(1, "q"))
		kept, aborted := p.transfer(0), p.transfer(1)
		kept.More, aborted.More = true, true
		p.send(kept, body("kept")[:4]...)
		p.send(aborted, body("aborted")...)
		p.send(&wire.Transfer{Handle: 1, Aborted: true})
		p.send(&wire.Transfer{Handle: 0, Settled: true}, body("kept")[4:]...)
		p.attach(receiving(2, "q"))
		p.send(credit(2, 0, 10))
		p.receives("kept")
		p.quiet()
	})
}

func TestABadMessageIsRejected(t *testing.T) {
	withServer(t, func(r *rig) {
		p := r.peer()
		p.attach(sending(0, "q"))
		for _, payload := range []string{"plain text", "\x00\x53\x75\xa0\x09short", "\x00\x53\x70\xc0\x03\x01\xa1\x00"} {
			var outcome wire.Rejected
			if err := new(wire.Coder).Read(p.publish(0, []byte(payload)), &outcome); err != nil {
				t.Fatal(err)
			}
			p.blames(outcome.Error, wire.DecodeError, "")
		}
		if got := p.publish(0, body("a")); !bytes.Equal(got, wire.Accepted) {
			t.Errorf("the next message got %q", got)
		}
	})
}

func TestAnErrorEndsOnlyItsLink(t *testing.T) {
	for condition, offend := range map[wire.Condition]func(*peer){
		wire.DecodeError:    func(p *peer) { p.send(&wire.Transfer{DeliveryID: wire.Some(0), Settled: true}, 0) },
		wire.InvalidField:   func(p *peer) { p.send(&wire.Transfer{}, body("a")...) },
		wire.NotImplemented: func(p *peer) { p.send(&wire.Transfer{DeliveryID: wire.Some(0), Resume: true}) },
		wire.MessageSizeExceeded: func(p *peer) {
			for range 20 {
				p.send(&wire.Transfer{DeliveryID: wire.Some(0), More: true}, make([]byte, 100<<10)...)
			}
		},
	} {
		withServer(t, func(r *rig) {
			p := r.peer()
			p.attach(sending(0, "q"))
			offend(p)
			var detach wire.Detach
			p.expect(&detach)
			p.blames(detach.Error, condition, "")
			p.send(&wire.Detach{Closed: true})
			p.attach(sending(0, "q"))
			p.publish(0, body("a"))
		})
	}
}

func TestAnErrorEndsOnlyItsSession(t *testing.T) {
	unknown := wire.Encode(&wire.TxState{TxID: wire.Encode([]byte("x")), Outcome: wire.Accepted})
	for condition, offence := range map[wire.Condition]wire.Composite{
		wire.HandleInUse:        sending(0, "q"),
		wire.UnattachedHandle:   &wire.Detach{Handle: 9},
		wire.IllegalState:       &wire.Transfer{},
		wire.UnknownTransaction: &wire.Disposition{Receiver: true, Settled: true, State: unknown},
	} {
		withServer(t, func(r *rig) {
			p := r.peer()
			p.attach(sending(1, "q"))
			p.publish(1, body("a"))
			p.attach(receiving(0, "q"))
			p.send(credit(0, 0, 1))
			p.receives("a")
			p.send(offence)
			var end wire.End
			p.expect(&end)
			p.blames(end.Error, condition, "")
			p.send(p.transfer(1), body("late")...)
			p.send(&wire.End{})
			p.begin(0, 10)
			p.attach(receiving(0, "q"))
			p.send(credit(0, 0, 10))
			p.receives("a")
			p.quiet()
		})
	}
}

func TestABadFrameEndsItsConnection(t *testing.T) {
	for text, c := range map[string]struct {
		wire.Condition
		frame []byte
	}{
		"over the limit of 131072": {wire.FramingError, []byte("\xff\xff\xff\xff\x02\x00\x00\x00")},
		"body at byte 4":           {wire.FramingError, []byte("\x00\x00\x00\x08\x01\x00\x00\x00")},
		"got type 1":               {wire.FramingError, frame(wire.SASLFrame, 0, &wire.Outcome{})},
		"channel-max":              {wire.FramingError, frame(wire.AMQPFrame, maxChannel+1, &wire.Begin{})},
		"cut short":                {wire.DecodeError, []byte("\x00\x00\x00\x0a\x02\x00\x00\x00\x00\x53")},
		"has no session":           {wire.IllegalState, frame(wire.AMQPFrame, 1, &wire.End{})},
		"open is not expected":     {wire.IllegalState, frame(wire.AMQPFrame, 0, greeting())},
	} {
		withServer(t, func(r *rig) {
			p := r.peer()
			p.write(c.frame)
			p.closed(c.Condition, text)
		})
	}
}

func TestARefusedOpenIsAnsweredBeforeTheClose(t *testing.T) {
	sole := greeting()
	sole.Desired = wire.Encode(wire.Symbol(soleConnection))
	withServer(t, func(r *rig) {
		r.connect(sole, 1)
		for text, open := range map[string]*wire.Open{
			"client id 'peer' is in use": sole, "max-frame-size": {MaxFrameSize: 100}, "idle-time-out": {MaxFrameSize: 512, IdleMillis: 1},
		} {
			p := r.dial(wire.ProtocolHeader)
			p.send(open)
			var reply wire.Open
			if p.expect(&reply); reply.Properties.Get("amqp:connection-establishment-failed").Any() != true {
				t.Errorf("%s: the open does not say that it failed", text)
			}
			p.closed(wire.InvalidField, text)
		}
	})
}

// certifier knows every client by its certificate.
type certifier struct{ auth.Guest }

func (certifier) Certified(net.Addr) bool { return true }

func TestSASL(t *testing.T) {
	withServer(t, func(r *rig) {
		logIn := func(mechanism wire.Symbol, response string) uint8 {
			p := r.dial(wire.SASLHeader)
			p.expect(&wire.Mechanisms{})
			p.write(frame(wire.SASLFrame, 0, &wire.Init{Mechanism: mechanism}))
			if response != "" {
				p.expect(&wire.Challenge{})
				p.write(frame(wire.SASLFrame, 0, &wire.Response{Data: wire.Encode([]byte(response))}))
			}
			var outcome wire.Outcome
			p.expect(&outcome)
			return outcome.Code
		}
		got := []uint8{logIn("PLAIN", "\x00guest\x00guest"), logIn("PLAIN", "guest"), logIn("EXTERNAL", "")}
		r.server.Auth = certifier{}
		if got = append(got, logIn("EXTERNAL", "")); !slices.Equal(got, []uint8{0, 1, 1, 0}) {
			t.Errorf("the outcomes are %v", got)
		}
	})
}

func TestSilence(t *testing.T) {
	withServer(t, func(r *rig) {
		began, mute := time.Now(), r.dial(wire.SASLHeader)
		open := greeting()
		open.IdleMillis = 10_000
		p := r.connect(open, 1)
		for range mute.got {
			continue
		}
		greeted := time.Since(began)
		<-p.got
		if idle := time.Since(began); greeted > handshakeTimeout+time.Second || idle < idleTimeout || idle > idleTimeout+time.Second || p.beats.Load() < 11 {
			t.Errorf("they were closed after %v and %v, with %d heartbeats", greeted, idle, p.beats.Load())
		}
	})
}

// FuzzSession feeds frames to a connection that has a session. The broker must go on serving others.
func FuzzSession(f *testing.F) {
	tx := wire.Encode([]byte("1"))
	state := wire.Encode(&wire.TxState{TxID: tx, Outcome: wire.Accepted})
	f.Add(slices.Concat(
		frame(0, 0, sending(0, "q")), frame(0, 0, receiving(1, "q")), frame(0, 0, credit(1, 0, 5)),
		frame(0, 0, &wire.Attach{Handle: 2, Target: coordinator}), frame(0, 0, receiving(3, "/exchange/amq.fanout")),
		frame(0, 0, &wire.Transfer{DeliveryID: wire.Some(0)}, slices.Concat(wire.Encode(&wire.Properties{To: tx}), body("a"))...),
		frame(0, 0, &wire.Transfer{Handle: 2, DeliveryID: wire.Some(1)}, body(&wire.Declare{})...),
		frame(0, 0, &wire.Transfer{DeliveryID: wire.Some(2), State: state}, body("b")...),
		frame(0, 0, &wire.Disposition{Receiver: true, State: state}),
		frame(0, 0, &wire.Transfer{Handle: 2, DeliveryID: wire.Some(3)}, body(&wire.Discharge{TxID: tx})...),
		frame(0, 0, &wire.Detach{Handle: 1}), frame(0, 0, &wire.End{}), frame(0, 0, &wire.Close{})))
	f.Fuzz(func(t *testing.T, frames []byte) {
		withServer(t, func(r *rig) {
			p := r.peer()
			r.wg.Go(func() {
				for range p.got {
					continue
				}
			})
			p.write(frames)
			r.peer().attach(sending(0, "other"))
		})
	})
}
