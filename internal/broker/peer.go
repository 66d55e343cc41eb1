package broker

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

// A peer is another broker, as one virtual host knows it. Each of its queues has a stand-in here, which takes part in
// routing and holds nothing: a message for it goes into the peer's outbound queue, with the name in its envelope. A
// message leaves for a peer only through that queue, so it is never both on its way and free for another consumer.
const outboundPrefix = reservedPrefix + "link."

func isOutbound(name string) bool { return strings.HasPrefix(name, outboundPrefix) }

// peer is guarded by the virtual host's lock, but for up.
type peer struct {
	id       string
	outbound *Queue
	standIns map[string]*Queue
	link     *Link       // nil while it is not connected
	up       atomic.Bool // whether it is, for routing
}

// Interest is what a broker tells its peers of one of its queues, or of a temporary topic.
type Interest struct {
	Name    string `json:"name"`
	Removed bool   `json:"removed,omitempty"`
	Topic   bool   `json:"topic,omitempty"`

	Durable   bool `json:"durable,omitempty"` // its peers keep messages for it while they cannot reach it
	Temporary bool `json:"temporary,omitempty"`
	Owned     bool `json:"owned,omitempty"`  // by a connection: anyone may send to it
	Shared    bool `json:"shared,omitempty"` // it is one with the queues of its name on other brokers

	Selector  string          `json:"selector,omitempty"`
	Topics    []TopicInterest `json:"topics,omitempty"`
	Consumers []string        `json:"consumers,omitempty"` // their selectors

	// ChosenAt is set for a subscription that its client has ended, or is using as described: it says when.
	ChosenAt message.Time `json:"chosen_at,omitempty"`
}

// TopicInterest is a binding to topics.
type TopicInterest struct {
	Key           string        `json:"key"`
	Dialect       route.Dialect `json:"dialect,omitempty"`
	Selector      string        `json:"selector,omitempty"`
	NotFrom       string        `json:"not_from,omitempty"` // a client id
	SelectorAware bool          `json:"selector_aware,omitempty"`
}

// standIn is what makes a Queue a peer's. It never changes.
type standIn struct {
	Interest
	peer *peer
}

// storedInterest outlives a restart, so that a peer's durable queues miss nothing while it is down.
type storedInterest struct {
	Interest
	VHost   string  `json:"vhost"`
	Peer    string  `json:"peer"`
	Sharing Sharing `json:"sharing"`
}

// peer returns what is known of another broker, and gives it its outbound queue if it is new.
func (v *vhost) peer(id string) (*peer, error) {
	if p := v.peers[id]; p != nil {
		return p, nil
	}
	q, err := v.ensureQueue(queueDef{Name: outboundPrefix + id, Durable: true})
	if err != nil {
		return nil, err
	}
	v.peers[id] = &peer{id: id, outbound: q, standIns: map[string]*Queue{}}
	v.linked.Store(true)
	return v.peers[id], nil
}

// learn puts an interest in force and, if it is durable, stores it.
func (v *vhost) learn(p *peer, in Interest, s *sharing) error {
	var before, after Interest
	if old := p.standIns[in.Name]; old != nil && old.standIn.Durable {
		before = old.standIn.Interest
	}
	if err := v.setStandIn(p, in, s); err != nil {
		return err
	}
	if in.Durable {
		after = in
	}
	before.Consumers, after.Consumers, before.ChosenAt, after.ChosenAt = nil, nil, 0, 0
	switch key := strconv.Quote(v.name) + strconv.Quote(p.id) + in.Name; {
	case reflect.DeepEqual(before, after) && (!in.Durable || !s.fresh):
	case in.Durable:
		v.record(kindInterest, key, storedInterest{Interest: after, VHost: v.name, Peer: p.id, Sharing: s.Sharing})
	default:
		v.record(kindInterest, key, nil)
	}
	return nil
}

// setStandIn adds the new before it removes the old, so that no message finds neither.
func (v *vhost) setStandIn(p *peer, in Interest, s *sharing) error {
	old := p.standIns[in.Name]
	others, _ := v.standIns.Load(in.Name)
	list, _ := others.([]*Queue)
	list = slices.DeleteFunc(slices.Clone(list), func(q *Queue) bool { return q == old })
	if delete(p.standIns, in.Name); !in.Removed {
		q, err := v.newStandIn(p, in, s)
		if err != nil {
			return err
		}
		if p.standIns[in.Name] = q; !q.hidden() && (in.Shared || in.Owned) {
			list = append(list, q)
		}
	}
	if len(list) > 0 {
		v.standIns.Store(in.Name, list)
	} else {
		v.standIns.Delete(in.Name)
	}
	if old != nil {
		old.setDerived(nil)
	}
	if was := old != nil && old.standIn.Temporary; was != in.Temporary {
		v.announce(destinationEvent(message.Destination{Name: in.Name, Temporary: true}, nil, was))
	}
	return nil
}

func (v *vhost) newStandIn(p *peer, in Interest, s *sharing) (*Queue, error) {
	q := &Queue{vhost: v, name: in.Name, subscription: strings.HasPrefix(in.Name, subscriptionPrefix), standIn: &standIn{in, p}}
	selectors := map[string]*selector.Selector{}
	texts := append([]string{in.Selector}, in.Consumers...)
	for _, t := range in.Topics {
		texts = append(texts, t.Selector)
	}
	for _, text := range texts {
		var err error
		if selectors[text], err = compileSelector(text); err != nil {
			return nil, err
		}
	}
	q.selector.Store(selectors[in.Selector])
	codecs := v.broker.shared.Codecs
	var bindings []*tableBinding
	for _, t := range in.Topics {
		filter := selectors[t.Selector]
		bindings = append(bindings, &tableBinding{Key: t.Key, Dialect: t.Dialect, Queue: q, Filter: func(m *message.Message) bool {
			return s.topic(m.RoutingKey) && (t.NotFrom == "" || m.Extras().Sender != t.NotFrom) && filter.Matches(m, codecs) &&
				(!t.SelectorAware || slices.ContainsFunc(in.Consumers, func(text string) bool { return selectors[text].Matches(m, codecs) }))
		}})
	}
	q.setDerived(bindings)
	return q, nil
}

// standInsOf returns those to which a message for a queue that is not here may go. It needs no lock.
func (v *vhost) standInsOf(name string) []*Queue {
	value, _ := v.standIns.Load(name)
	list, _ := value.([]*Queue)
	return list
}

// IsElsewhere says whether a linked broker takes messages for a queue.
func (a *Admin) IsElsewhere(queue string) bool { return len(a.vhost.standInsOf(queue)) > 0 }

// sendOnward replaces the stand-ins among a message's queues by their peers' outbound queues. A shared queue gets
// one copy in all: here if it is here, else where it has consumers, else at a peer that can be reached.
func (r *routing) sendOnward(queues []*Queue) []*Queue {
	if !slices.ContainsFunc(queues, func(q *Queue) bool { return q.standIn != nil }) {
		return queues
	}
	rank := func(q *Queue) int {
		switch s := q.standIn; {
		case s == nil:
			return 0
		case len(s.Consumers) > 0:
			return 1
		case s.peer.up.Load():
			return 2
		}
		return 3
	}
	slices.SortStableFunc(queues, func(a, b *Queue) int { return cmp.Compare(rank(a), rank(b)) })
	var hops []message.Hop
	served, kept := map[string]bool{}, queues[:0]
	for _, q := range queues {
		switch s := q.standIn; {
		case s == nil:
			served[q.name], kept = q.owner == nil, append(kept, q)
		case !s.Shared || !served[q.name]:
			served[q.name] = served[q.name] || s.Shared
			i := slices.IndexFunc(hops, func(h message.Hop) bool { return h.Broker == s.peer.id })
			if i < 0 {
				i, hops, kept = len(hops), append(hops, message.Hop{Broker: s.peer.id}), append(kept, s.peer.outbound)
			}
			hops[i].Queues = append(hops[i].Queues, q.name)
		}
	}
	r.message.Extend().Onward = hops
	return kept
}

// queuesAt returns the names of the queues that a message is to reach at the peer.
func (p *peer) queuesAt(m *message.Message) []string {
	for _, h := range m.Extras().Onward {
		if h.Broker == p.id {
			return h.Queues
		}
	}
	return nil
}

// isMissed says whether what is on its way to a queue is kept when that is deleted: not so for a subscription or a
// connection's own.
func isMissed(name string) bool { return !isMadeUp(name) && !isBrokersOwn(name) }

// arrivalQueues returns the queues for a message from a peer. The unrouted queue stands for those that are missed.
func (v *vhost) arrivalQueues(names []string) (queues []*Queue) {
	lost := false
	for _, name := range names {
		if q := v.queue(name); q != nil && (!q.hidden() || q.subscription) {
			queues = append(queues, q)
		} else if isMissed(name) {
			lost = true
		}
	}
	if lost && !slices.Contains(names, UnroutedQueue) {
		return append(queues, v.unrouted()...)
	}
	return queues
}

func (b *Broker) restoreInterests(stored []storedInterest) error {
	for _, v := range b.allVHosts() {
		for q := range v.allQueues() {
			if id, ok := strings.CutPrefix(q.name, outboundPrefix); ok {
				_, _ = v.peer(id) // its queue exists
			}
		}
	}
	for _, in := range stored {
		v := b.vhost(in.VHost)
		if p := v.peers[in.Peer]; p != nil {
			if err := v.setStandIn(p, in.Interest, in.Sharing.compile()); err != nil {
				return err
			}
		}
	}
	return nil
}

// PeerStatus describes another broker that a virtual host is, or has been, linked with.
type PeerStatus struct {
	VHost     string    `json:"vhost"`
	ID        string    `json:"id"`
	Connected bool      `json:"connected"`
	Waiting   int64     `json:"waiting"` // messages that it has yet to confirm
	Oldest    time.Time `json:"oldest,omitzero"`
	Sent      int64     `json:"sent"`    // since this broker started
	Queues    int       `json:"queues"`  // that it has told of
	Serves    []string  `json:"serves"`  // the shared queues for which it has consumers
	Shares    []string  `json:"-"`       // the queues that are one with those here
	HeldBy    string    `json:"held_by"` // why it takes no more for now
}

// Peers returns the virtual host's peers, by id.
func (a *Admin) Peers() (list []PeerStatus) {
	v := a.vhost
	var outbound []*Queue
	v.mu.Lock()
	for _, p := range v.peers {
		stats := p.outbound.Stats()
		s := PeerStatus{
			VHost: v.name, ID: p.id, Connected: p.link != nil, Waiting: stats.Ready + stats.Unacknowledged,
			Sent: stats.Acknowledged, Queues: len(p.standIns), Serves: []string{},
		}
		for name, q := range p.standIns {
			if !q.standIn.Shared {
				continue
			}
			if s.Shares = append(s.Shares, name); len(q.standIn.Consumers) > 0 {
				s.Serves = append(s.Serves, name)
			}
		}
		slices.Sort(s.Shares)
		if slices.Sort(s.Serves); p.link != nil {
			s.HeldBy = p.link.heldBy
		}
		list, outbound = append(list, s), append(outbound, p.outbound)
	}
	v.unlock()
	for i, q := range outbound {
		list[i].Oldest = (&QueueStatus{queue: q}).Oldest()
	}
	slices.SortFunc(list, func(a, b PeerStatus) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// ForgetPeer stops keeping messages for a broker that is gone for good. Those that were waiting for it go to the
// queues of the same names here; it may have stored the first of them already. It returns how many there were.
func (a *Admin) ForgetPeer(ctx context.Context, id string) (int64, error) {
	var p *peer
	err := a.conn.change(func(v *vhost) error {
		switch p = v.peers[id]; {
		case p == nil:
			return failf(NotFound, "no linked broker '%s' in vhost '%s'", id, v.name)
		case p.link != nil:
			return failf(InUse, "the broker '%s' is connected: take the link out of both configurations first", id)
		}
		v.forgetInterests(p, func(Interest) bool { return true })
		return nil
	})
	if err != nil {
		return 0, err
	}
	n, err := a.run(ctx, p.outbound.name, Job{}, func(d queue.Departure) []successor {
		if targets := a.vhost.arrivalQueues(p.queuesAt(d.Message)); len(targets) > 0 {
			return []successor{{message: new(*d.Message), attempts: d.Entry.Attempts, targets: targets}}
		}
		return nil
	})
	return n, cmp.Or(err, a.conn.change(func(v *vhost) error {
		if err == nil && p.link == nil {
			delete(v.peers, id)
			v.removeQueue(p.outbound)
		}
		return nil
	}))
}

func (v *vhost) forgetInterests(p *peer, which func(Interest) bool) {
	for name, q := range p.standIns {
		if which(q.standIn.Interest) {
			_ = v.learn(p, Interest{Name: name, Removed: true}, &sharing{}) // a removal has nothing to compile
		}
	}
}
