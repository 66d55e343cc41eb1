package hornetq

import (
	"testing"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

const testTopic, testSubscription = "jms.topic.t", "me.s"

// foreignSubscription makes a subscription as another protocol would, and gives it a message.
func (r *rig) foreignSubscription(selector string) *client {
	r.t.Helper()
	conn, err := r.broker.Connect(session.NewOutbox(), session.ConnOptions{VHost: define.DefaultVHost})
	if err == nil {
		defer conn.Close()
		err = conn.Subscribe(access.SubscriptionSpec{
			ID: record.SubscriptionID{ClientID: "me", Name: "s"}, Topics: []message.Destination{{Name: "t", Topic: true}}, Selector: selector,
		})
	}
	if err != nil {
		r.t.Fatal(err)
	}
	c, p := r.open(newSession(wire.Artemis2)), newSend("kept", "n", int32(1))
	p.Address = wire.NewText(testTopic)
	c.send(wire.TypeSend, p)
	c.expect(wire.TypeNull)
	return c
}

func (c *client) querySubscription() *wire.QueueInfo {
	c.t.Helper()
	c.send(wire.TypeQueueQuery, &wire.Name{Value: testSubscription})
	return c.expect(c.version.QueueInfoType()).(*wire.QueueInfo)
}

func (c *client) queryTopic() {
	c.t.Helper()
	c.send(wire.TypeAddressQuery, &wire.Name{Value: testTopic})
	c.expect(c.version.AddressInfoType())
}

func (c *client) deleteSubscription() {
	c.t.Helper()
	c.send(wire.TypeDeleteQueue, &wire.Name{Value: testSubscription})
	c.expect(wire.TypeNull)
}

func TestAnotherProtocolsSubscriptionIsResumed(t *testing.T) {
	const lenient = "convert_string_expressions:n = 1"
	for _, c := range []struct {
		stored, given string
		adapter       bool // it does not ask about the topic
		want          int64
	}{
		{lenient, "n = 1", false, 1},
		{lenient, "n = 1", true, 1},
		{lenient, lenient, false, 1},
		{"\n n = 1 ", "\n n = 1 ", false, 1},
		{"n = 1", "n = 2", false, 0},
		{"n = 1", "n = 2", true, 0},
	} {
		withServer(t, func(r *rig) {
			jms := r.foreignSubscription(c.stored)
			if !c.adapter {
				jms.queryTopic()
			}
			if jms.querySubscription().Filter != c.given {
				jms.deleteSubscription()
				jms.send(wire.TypeCreateQueueV2, &wire.CreateQueue{
					Address: testTopic, Queue: testSubscription, Filter: c.given, Durable: true, Answer: true, Routing: wire.Multicast,
				})
				jms.expect(wire.TypeNull)
			}
			if got := jms.querySubscription(); !got.Exists || got.Messages != c.want {
				r.t.Errorf("%+v leaves %+v", c, got)
			}
		})
	}
}

func TestUnsubscribingAfterAskingAboutTheTopic(t *testing.T) {
	withServer(t, func(r *rig) {
		jms := r.foreignSubscription("n = 1")
		jms.queryTopic()
		jms.querySubscription()
		jms.deleteSubscription()
		if jms.querySubscription().Exists {
			r.t.Error("the subscription is still there")
		}
	})
}
