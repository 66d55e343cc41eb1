package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/mesh"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// unheard is the wire of a link whose outbox has no writer.
type unheard struct{ mesh.Wire }

func TestOldNewsFromAPeerEndsNoSubscription(t *testing.T) {
	once(t, func(r *rig) {
		l, err := r.broker.Mesh.Link(session.NewOutbox(), mesh.LinkOptions{VHost: define.DefaultVHost, Peer: "other", Wire: unheard{}})
		r.ok(err)
		defer l.Close()
		id, before := record.SubscriptionID{ClientID: "first", Name: "all"}, message.Now()
		r.pass(time.Second)
		r.ok(r.Subscribe(access.SubscriptionSpec{ID: id, Topics: []message.Destination{{Name: "orders", Topic: true}}}))
		info, err := r.InspectSubscription(id)
		r.ok(err)
		hear := func(endedAt message.Time) error {
			r.ok(l.Learn([]mesh.Advert{{Name: info.Name, Removed: true, ChosenAt: endedAt}}, false))
			return errOf(r.InspectSubscription(id))
		}
		r.ok(hear(0)) // an administrator's delete
		r.ok(hear(before))
		r.fails(hear(message.Now()), fault.NotFound)
	})
}

// listening is the wire of a link whose peer notes the messages, and confirms none.
type listening struct {
	mesh.Wire
	got *[]string
}

func (listening) Learn([]mesh.Advert, bool) {}

func (w listening) Receive(x mesh.Forwarded) {
	*w.got = append(*w.got, show(session.Delivery{Message: x.Message, Redelivered: x.Redelivered}))
}

func TestATransientMessageThatCrossesAgainIsFlagged(t *testing.T) {
	once(t, func(r *rig) {
		var got []string
		for _, words := range []string{"kept transient,persistent=false", "new,persistent=false"} {
			out := session.NewOutbox()
			l, err := r.broker.Mesh.Link(out, mesh.LinkOptions{VHost: define.DefaultVHost, Peer: "other", Wire: listening{got: &got}})
			r.ok(err)
			go func() { _ = out.Run(func() error { return nil }) }()
			r.ok(l.Learn([]mesh.Advert{{Name: "q", Durable: true, Topics: []record.TopicFilter{{Key: "t"}}}}, true))
			r.send("#t", words)
			out.Close()
			<-out.Stopped()
			l.Close()
		}
		equal(r, "what has crossed", strings.Join(got, " "), "kept transient kept transient* new")
	})
}
