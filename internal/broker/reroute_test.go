package broker_test

import (
	"fmt"
	"testing"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
)

// interrupting is a codec that lets something happen in the middle of a route, when a selector reads a property.
type interrupting struct {
	wordCodec
	happen func()
}

func (c *interrupting) Property(m *message.Message, name string) (any, bool) {
	if happen := c.happen; happen != nil {
		c.happen = nil
		happen()
	}
	return c.wordCodec.Property(m, name)
}

func TestASenderSeesAChangeOfTopologyWholeOrNotAtAll(t *testing.T) {
	bindings := func(queue string) define.VHostDefinitions {
		return define.VHostDefinitions{
			Queues: []define.Queue{{Name: "first"}, {Name: "old"}, {Name: "new"}},
			Bindings: []define.Binding{
				{Exchange: "amq.topic", Queue: "first", Key: "t", Selector: "n = 1"},
				{Exchange: "amq.topic", Queue: queue, Key: "t"},
			},
		}
	}
	codec := &interrupting{}
	rig{codec: codec}.run(t, func(r *rig) {
		r.ok(r.Open(destination("#t"))) // or the first send would list it, under the lock
		for i := range 2 {              // in both orders of the two bindings
			r.define(define.VHostDefinitions{})
			file := bindings("old")
			file.Bindings = file.Bindings[i : i+1]
			r.define(file)
			r.define(bindings("old"))
			codec.happen = func() { r.ok(r.broker.Apply(define.Definitions{define.DefaultVHost: new(bindings("new"))})) }
			r.send("#t", fmt.Sprint("m", i, ",n=1"))
		}
		r.holds("first", "m0 m1")
		equal(r, "copies in the old and the new queue", r.stats("old").Ready+r.stats("new").Ready, 2)
	})
}

func TestAReloadTakesNoMessageFromASubscription(t *testing.T) {
	codec := &interrupting{}
	rig{codec: codec}.run(t, func(r *rig) {
		for i := range 5 {
			r.ok(r.admin().CreateSubscription(define.Subscription{ClientID: "c", Name: fmt.Sprint(i), Topic: "t", Selector: "n = 1"}))
		}
		codec.happen = func() { r.ok(r.broker.Apply(r.definitions())) }
		r.send("#t", "a,n=1")
		for _, q := range r.admin().Queues() {
			equal(r, q.Name, q.Ready, 1)
		}
	})
}
