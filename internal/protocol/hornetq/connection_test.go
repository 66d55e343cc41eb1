package hornetq

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
)

func TestDetect(t *testing.T) {
	ping := (&client{}).frame(wire.PingChannel, wire.TypePing, &wire.Ping{})
	for prefix, want := range map[string]bool{
		"ARTEMIS": true, "HORNETQ\x00": true, string(ping): true, string(ping[:12]): false, "ARTEMI": false,
		"\x00\x00\x01\x00\x01ActiveMQ\x00\x00": false, "AMQP\x00\x00\x09\x01": false, "STOMP\nhost:a\n\n\x00": false,
	} {
		if Detect([]byte(prefix)) != want {
			t.Errorf("Detect(%q) is not %v", prefix, want)
		}
	}
}

func TestUnknownVersionLetsTheClientStepDown(t *testing.T) {
	withServer(t, func(r *rig) {
		c := r.connect(wire.Oldest)
		for _, version := range []wire.Version{wire.Newest + 1, wire.Oldest - 1} {
			c.sendOn(wire.ControlChannel, wire.TypeCreateSession, newSession(version))
			c.expectException(incompatibleVersion, "122 to 136")
		}
		c.sendOn(wire.ControlChannel, wire.TypeCreateSession, newSession(wire.Newest))
		if got := c.expect(wire.TypeSessionCreated).(*wire.Number).Value; wire.Version(got) != spoken {
			t.Errorf("the broker speaks %d", got)
		}
		c.sendOn(wire.ControlChannel, wire.TypeCreateSession, newSession(wire.Newest))
		c.expectException(illegalState, "in use")
	})
}

func TestBadFramesEndOnlyTheirConnection(t *testing.T) {
	c := &client{version: spoken}
	send := c.frame(testChannel, wire.TypeSend, newSend("a"))
	resized := func(frame []byte, size int) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(size)), frame[wire.SizeBytes:]...)
	}
	for name, bad := range map[string]struct {
		frame []byte
		code  code
		text  string
	}{
		"unknown type": {c.frame(testChannel, 91, wire.Empty{}), unsupportedPacket, "type 91"},
		"a broker's":   {c.frame(testChannel, wire.TypeNull, &wire.Response{}), unsupportedPacket, "type 21"},
		"no session":   {c.frame(wire.ControlChannel, wire.TypeCommit, wire.Empty{}), unsupportedPacket, "channel 1"},
		"cluster":      {c.frame(0, wire.TypeSubscribeTopology, &wire.SubscribeTopology{FromBroker: true}), unsupportedPacket, "cluster"},
		"too small":    {resized(send, 3), illegalState, "outside the limits"},
		"too large":    {resized(send, 1<<31), illegalState, "max_message_size"},
		"cut short":    {resized(send[:30], 26), illegalState, "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(r *rig) {
				good, c := r.open(newSession(spoken)), r.open(newSession(spoken))
				c.write(bad.frame)
				c.expectException(bad.code, bad.text)
				c.expectEnd()
				good.publish("a")
			})
		})
	}
}

func TestNothingIsServedWithoutASession(t *testing.T) {
	withServer(t, func(r *rig) {
		c, session := r.connect(wire.Oldest), newSession(wire.Oldest)
		session.User, session.Password = "guest", "wrong"
		c.sendOn(wire.ControlChannel, wire.TypeCreateSession, session)
		c.expectException(securityException, "refused")
		c.send(wire.TypeSend, newSend("a"))
		c.expectException(objectClosed, "closed")
		c.send(wire.TypeSend, newSend(string(make([]byte, 200<<10))))
		c.expectException(illegalState, "outside the limits")
	})
}

func TestTTL(t *testing.T) {
	withServer(t, func(r *rig) {
		stranger, brief, endless := r.connect(spoken), r.open(newSession(spoken)), r.open(newSession(spoken))
		stranger.sendOn(wire.PingChannel, wire.TypePing, &wire.Ping{TTLMillis: -1})
		endless.sendOn(wire.PingChannel, wire.TypePing, &wire.Ping{TTLMillis: -1})
		brief.sendOn(wire.PingChannel, wire.TypePing, &wire.Ping{TTLMillis: 5000})
		time.Sleep(4999 * time.Millisecond)
		brief.publish("a")
		start := time.Now()
		if brief.expectEnd(); time.Since(start) > 7*time.Second {
			t.Errorf("a silent client stayed for %v", time.Since(start))
		}
		stranger.expectEnd()
		time.Sleep(time.Hour)
		endless.holds(1)
	})
}

func TestOnlyItsOwnSessionLetsAClientTakeOver(t *testing.T) {
	withServer(t, func(r *rig) {
		old := r.open(newSession(wire.Oldest))
		old.publish("a")
		old.consume(wire.UnlimitedCredit)
		old.receive("a")

		c, wrong := r.connect(wire.Oldest), newSession(wire.Oldest)
		wrong.Password = "wrong"
		for _, session := range []*wire.CreateSession{wrong, newSession(wire.Oldest)} {
			old.holds(1)
			c.sendOn(wire.ControlChannel, wire.TypeReattach, &wire.Reattach{Name: "s"})
			c.expect(wire.TypeReattached)
			c.sendOn(wire.ControlChannel, wire.TypeCreateSession, session)
			<-c.got
		}
		old.expectEnd()
		c.consume(wire.UnlimitedCredit)
		if n := c.receive("a").Deliveries; n != 2 {
			t.Errorf("it is delivery %d", n)
		}
	})
}

func TestTurnAway(t *testing.T) {
	ours, theirs := net.Pipe()
	c := &client{t: t, conn: ours, version: wire.Oldest, got: make(chan []byte, 1)}
	go func() {
		defer theirs.Close()
		TurnAway(theirs, slices.Concat([]byte("HORNETQ"), c.frame(wire.PingChannel, wire.TypePing, &wire.Ping{}),
			c.frame(wire.ControlChannel, wire.TypeReattach, &wire.Reattach{})), "no leader")
	}()
	c.read()
	c.expectException(notConnected, "no leader")
}

func TestUpgradeNeedsItsKey(t *testing.T) {
	handler := new(Server).Upgrade(http.NotFoundHandler())
	for upgrade, want := range map[string]int{"ActiveMQ-Remoting": http.StatusBadRequest, "websocket": http.StatusNotFound} {
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Upgrade", upgrade)
		if handler.ServeHTTP(response, request); response.Code != want {
			t.Errorf("an upgrade to %s got %d, want %d", upgrade, response.Code, want)
		}
	}
}

func FuzzSession(f *testing.F) {
	xid := &wire.XA{XID: wire.XID{Global: []byte("g")}}
	for _, version := range []wire.Version{wire.Oldest, spoken} {
		var seed []byte
		add := func(t wire.Type, p wire.Packet) {
			seed = append(seed, (&client{version: version}).frame(testChannel, t, p)...)
		}
		add(wire.TypeCreateQueueV2, &wire.CreateQueue{Address: "t", Queue: "a.b", Filter: "AMQPriority > 1", Durable: true})
		add(wire.TypeCreateSharedQueue, &wire.CreateQueue{Address: "jms.topic.#", Queue: "nonDurable.b"})
		add(wire.TypeAddressQuery, &wire.Name{Value: "t"})
		add(wire.TypeCreateConsumer, &wire.CreateConsumer{Queue: testQueue})
		add(wire.TypeStart, wire.Empty{})
		add(wire.TypeConsumerCredit, &wire.ConsumerControl{Credit: 1000})
		add(wire.TypeSend, newSend("a", groupProperty, "g", replyToProperty, "queue://r"))
		add(wire.TypeXAStart, xid)
		add(wire.TypeSendLarge, newSend("", scheduleProperty, int64(1)))
		add(wire.TypeSendChunk, &wire.Chunk{Bytes: bytes.Repeat([]byte("x"), 20)})
		add(wire.TypeAck, &wire.Ack{Message: 5})
		add(wire.TypeXAEnd, xid)
		add(wire.TypeXAPrepare, xid)
		add(wire.TypeForceDelivery, &wire.ConsumerControl{})
		add(wire.TypeRollback, &wire.Flag{Value: true})
		add(wire.TypeDeleteQueue, &wire.Name{Value: "a.b"})
		add(wire.TypeClose, wire.Empty{})
		f.Add(version == spoken, true, seed)
		f.Add(version == spoken, false, slices.Clone(seed))
	}
	f.Fuzz(func(t *testing.T, newest, xa bool, frames []byte) {
		withServer(t, func(r *rig) {
			session := newSession(map[bool]wire.Version{false: wire.Oldest, true: spoken}[newest])
			session.XA, session.AutoCommitSends, session.AutoCommitAcks, session.ConfirmationWindow = xa, false, false, 1
			c := r.open(session)
			c.write(frames)
			_ = c.conn.Close()
			synctest.Wait()
			good := r.open(newSession(spoken))
			good.send(wire.TypeXAGetTimeout, wire.Empty{})
			good.expect(wire.TypeXATimeout)
		})
	})
}
