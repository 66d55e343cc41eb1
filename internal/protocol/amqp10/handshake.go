package amqp10

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/protocol/activemq"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
	"github.com/pabal-mq/pabal/internal/session"
)

const (
	maxFrameBytes    = 128 << 10
	maxChannel       = 2047
	handshakeTimeout = 10 * time.Second
	idleTimeout      = time.Minute // of which the client is told half, as section 2.4.5 advises
	leastIdleTimeout = 100 * time.Millisecond

	soleConnection = "sole-connection-for-container"
	vhostPrefix    = "vhost:"
)

var capabilities = wire.Encode([]wire.Symbol{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", soleConnection})

// creationDefaults are ActiveMQ's, with Artemis's limit of deliveries, since the clients have none of their own.
var creationDefaults = func() policy.Layer {
	layer := policy.Must(map[string]any{"delivery_limit": 10})
	maps.Copy(layer, activemq.Defaults)
	return layer
}()

// unanswered is a fault from before the layer that has a frame to explain it in.
type unanswered struct{ error }

// handshake runs a connection up to its open. A client that skips SASL is anonymous, or known by its certificate.
func (c *connection) handshake() error {
	c.In.Deadline = time.Now().Add(handshakeTimeout)
	secured, err := c.exchangeHeaders(wire.SASLHeader)
	if err == nil && secured {
		err = c.sasl()
		if toWire(err) != nil {
			err = unanswered{errors.New(err.Error())}
		} else if err == nil {
			_, err = c.exchangeHeaders(wire.ProtocolHeader)
		}
	}
	if err != nil {
		return err
	}
	c.owesOpen = true
	var open wire.Open
	if err := c.expect(wire.AMQPFrame, &open); err != nil {
		return err
	}
	if !secured {
		c.identity, err = c.Login("", "")
		if err != nil {
			return wire.Unauthorized.Errorf("%v", err)
		}
	}
	return c.open(&open)
}

// exchangeHeaders takes the preferred header or the plain one, and answers any other with the preferred (section 2.2).
func (c *connection) exchangeHeaders(preferred string) (taken bool, err error) {
	b, err := c.In.Next(len(preferred))
	if err != nil {
		return false, err
	}
	if header := string(b); header == preferred || header == wire.ProtocolHeader {
		c.sendBytes([]byte(header))
		return header == preferred, nil
	}
	c.sendBytes([]byte(preferred))
	return false, unanswered{errors.New("the client asked for a layer that is not served; for TLS, use a port that has it")}
}

func (c *connection) expect(kind byte, v wire.Composite) error {
	f, err := c.readFrame(kind)
	if err != nil {
		return err
	}
	return c.reading.Read(f.Performative, v)
}

func (c *connection) sendSASL(v wire.Composite) {
	c.sendBytes(c.reading.AppendFrame(nil, wire.SASLFrame, 0, v, 0))
}

func (c *connection) sasl() error {
	offered := []wire.Symbol{"PLAIN", "ANONYMOUS"}
	if c.Certified() {
		offered = append(offered, "EXTERNAL")
	}
	c.sendSASL(&wire.Mechanisms{Names: wire.Encode(offered)})
	var init wire.Init
	if err := c.expect(wire.SASLFrame, &init); err != nil {
		return err
	}
	var user, password string
	var err error
	if !slices.Contains(offered, init.Mechanism) {
		err = fmt.Errorf("the mechanism %.20q is not one of %q", init.Mechanism, offered)
	} else if init.Mechanism == "PLAIN" {
		user, password, err = c.plain(init.Response)
	}
	if err == nil {
		c.identity, err = c.Login(user, password)
	}
	if err != nil {
		c.sendSASL(&wire.Outcome{Code: 1})
		return unanswered{err}
	}
	c.sendSASL(&wire.Outcome{})
	return nil
}

// plain reads the credentials of RFC 4616, and asks for them if the client has not sent them along.
func (c *connection) plain(data wire.Value) (user, password string, err error) {
	if data.Text() == "" {
		c.sendSASL(&wire.Challenge{Data: wire.Encode([]byte{})})
		var response wire.Response
		if err := c.expect(wire.SASLFrame, &response); err != nil {
			return "", "", errors.New(err.Error())
		}
		data = response.Data
	}
	parts := strings.Split(data.Text(), "\x00")
	if len(parts) != 3 {
		return "", "", errors.New("the PLAIN response does not hold a user and a password")
	}
	return parts[1], parts[2], nil
}

func (c *connection) open(open *wire.Open) error {
	idle := time.Duration(open.IdleMillis) * time.Millisecond
	switch {
	case open.MaxFrameSize < wire.MinFrameBytes:
		return wire.InvalidField.Errorf("max-frame-size is %d: it must be at least %d", open.MaxFrameSize, wire.MinFrameBytes)
	case idle != 0 && idle < leastIdleTimeout:
		return wire.InvalidField.Errorf("idle-time-out is %v: it must be at least %v", idle, leastIdleTimeout)
	}
	product := open.Properties.Get("product").Text()
	c.frameMax, c.jms = int(min(open.MaxFrameSize, maxFrameBytes)), product == "QpidJMS"
	c.sender = &message.Extra{Sender: open.ContainerID}
	if err := c.connect(open, cmp.Or(open.Properties.Get("connection_name").Text(), product)); err != nil {
		return err
	}
	c.In.Deadline, c.In.Timeout = time.Time{}, idleTimeout
	c.sendOpen()
	c.Out.Do(func() { c.Writer.KeepAlive(idle/2, wire.Heartbeat) })
	return nil
}

func (c *connection) connect(open *wire.Open, client string) (err error) {
	options := session.ConnOptions{
		ClientID: open.ContainerID, SharesID: !open.Desired.Has(soleConnection),
		Protocol: "AMQP 1.0", Client: client, Defaults: creationDefaults,
		Ending: func(reason string) { c.writeClose(wire.ConnectionForced.Errorf("%s", reason)) },
	}
	if name, ok := strings.CutPrefix(open.Hostname, vhostPrefix); ok { // any other is just the name that was dialled
		options.VHost = name
	}
	c.conn, err = c.Connect(c.identity, options)
	if fault.CodeOf(err) == fault.InUse {
		e := wire.InvalidField.Errorf("%v", err)
		e.Info = wire.Encode(wire.Map{wire.Symbol("invalid-field"), wire.Symbol("container-id")})
		return e
	}
	return err
}

func (c *connection) sendOpen(properties ...any) {
	c.owesOpen = false
	c.sendBytes(c.reading.AppendFrame(nil, wire.AMQPFrame, 0, &wire.Open{
		ContainerID: c.server.Hub.ID(), MaxFrameSize: maxFrameBytes, ChannelMax: maxChannel,
		IdleMillis: uint32(idleTimeout.Milliseconds() / 2), Offered: capabilities,
		Properties: wire.Encode(append(wire.Map{
			wire.Symbol("product"), "Pabal", wire.Symbol("version"), c.server.Version,
			wire.Symbol("topic-prefix"), "topic://", // so that a JMS client's addresses mean the same to all others
		}, properties...)),
	}, 0))
}
