package broker_test

import (
	"testing"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
)

func TestStoredVirtualTopic(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		rule := define.VirtualTopic{Topics: "e.>", Prefix: "G.*."}
		r.declare("G.a.e.t", "")
		r.declare("Consumer.A.VirtualTopic.t", "")
		r.send("#e.t", "early")
		r.ok(r.admin().VirtualTopics.Put(rule))
		r.restart()
		r.send("#e.t", "a")
		r.send("#VirtualTopic.t", "default")
		r.ok(r.admin().VirtualTopics.Delete(rule.Key()))
		r.send("#e.t", "late")
		r.ok(r.admin().VirtualTopics.Put(rule))
		r.send("#e.t", "b")
		r.holds("G.a.e.t", "a b")
		r.holds("Consumer.A.VirtualTopic.t", "default")
		r.fails(r.admin().VirtualTopics.Put(define.VirtualTopic{Prefix: "G"}), fault.Invalid)
	})
}

func TestStoredComposite(t *testing.T) {
	atAnyDepth(t, func(r *rig) {
		in := define.Destination{Name: "in"}
		to := func(queue string) define.Composite {
			return define.Composite{Destination: in, ForwardOnly: true, To: []define.Forward{{Destination: define.Destination{Name: queue}}}}
		}
		r.declare("in", "")
		r.ok(r.admin().Composites.Put(to("stored")))
		r.restart()
		r.send("in", "b")
		r.define(define.VHostDefinitions{Composites: []define.Composite{to("file")}})
		r.send("in", "c")
		r.fails(r.admin().Composites.Delete(in.Key()), fault.Refused)
		r.define(define.VHostDefinitions{})
		r.send("in", "d")
		r.ok(r.admin().Composites.Delete(in.Key()))
		r.send("in", "e")
		r.ok(r.admin().Composites.Put(to("stored")))
		r.send("in", "f")
		r.holds("stored", "b d f")
		r.holds("file", "c")
		r.holds("in", "e")
	})
}
