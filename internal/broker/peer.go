package broker

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/route"
	"github.com/pabal-mq/pabal/internal/selector"
)

// A peer is another broker, as one virtual host knows it. Each of its queues has a stand-in here, which takes part in
// routing and holds nothing: a message for it goes into the peer's outbound queue, with the name in its envelope. A
// message leaves for a peer only through that queue, so it is never both on its way and free for another consumer.
//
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

	Durable          bool `json:"durable,omitempty"` // its peers keep messages for it while they cannot reach it
	Temporary        bool `json:"temporary,omitempty"`
	AutoDelete       bool `json:"auto_delete,omitempty"`
	AlwaysPersistent bool `json:"always_persistent,omitempty"` // so the way to it must keep every message too
	Owned            bool `json:"owned,omitempty"`             // by a connection: anyone may send to it
	Shared           bool `json:"shared,omitempty"`            // it is one with the queues of its name on other brokers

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

// standIn is what makes a Queue a peer's. Only its consumers change.
type standIn struct {
	Interest  // without its Consumers and ChosenAt
	peer      *peer
	sharing   Sharing
	consumers atomic.Pointer[[]*selector.Selector] // nil if it has none
}

func (s *standIn) served() bool { return s.consumers.Load() != nil }

// wants says whether one of its consumers would take a message.
func (s *standIn) wants(m *message.Message, codecs message.Codecs) bool {
	consumers := s.consumers.Load()
	return consumers != nil && slices.ContainsFunc(*consumers, func(c *selector.Selector) bool { return c.Matches(m, codecs) })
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
	q, err := v.ensureQueue(queueDef{Name: define.LinkPrefix + id, Kind: linkKind, Durable: true})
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

// setStandIn puts an interest in force. If only its consumers have changed, the stand-in stays.
func (v *vhost) setStandIn(p *peer, in Interest, s *sharing) error {
	var consumers []*selector.Selector
	for _, text := range in.Consumers {
		compiled, err := define.CompileSelector(text)
		if err != nil {
			return err
		}
		consumers = append(consumers, compiled)
	}
	in.Consumers, in.ChosenAt = nil, 0
	if old := p.standIns[in.Name]; old == nil || !reflect.DeepEqual(old.standIn.Interest, in) || !reflect.DeepEqual(old.standIn.sharing, s.Sharing) {
		if err := v.replaceStandIn(p, in, s); err != nil {
			return err
		}
	}
	if q := p.standIns[in.Name]; q != nil && consumers != nil {
		q.standIn.consumers.Store(&consumers)
	} else if q != nil {
		q.standIn.consumers.Store(nil)
	}
	return nil
}

func (v *vhost) replaceStandIn(p *peer, in Interest, s *sharing) error {
	v.reroute()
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
	q := &Queue{vhost: v, name: in.Name, kind: kindNamed(in.Name), standIn: &standIn{Interest: in, peer: p, sharing: s.Sharing}}
	selectors := map[string]*selector.Selector{}
	texts := []string{in.Selector}
	for _, t := range in.Topics {
		texts = append(texts, t.Selector)
	}
	for _, text := range texts {
		var err error
		if selectors[text], err = define.CompileSelector(text); err != nil {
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
				(!t.SelectorAware || q.standIn.wants(m, codecs))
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
// one copy in all: here if it is here, else where it has consumers, else at a peer that can be reached; and
// at a peer whose queue would lose it only if no other has one.
func (r *routing) sendOnward(queues []*Queue) []*Queue {
	if !slices.ContainsFunc(queues, func(q *Queue) bool { return q.standIn != nil }) {
		return queues
	}
	rank := func(q *Queue) int {
		s := q.standIn
		switch {
		case s == nil:
			return 0
		case s.served():
			return 1 + s.frailty()
		case s.peer.up.Load():
			return 2 + s.frailty()
		}
		return 3 + s.frailty()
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
			r.message.Persistent = r.message.Persistent || s.AlwaysPersistent
		}
	}
	r.message.Extend().Onward = hops
	return kept
}

// frailty ranks a peer's queue that ends at a restart, or with its last consumer, behind all that do not.
func (s *standIn) frailty() int {
	if s.Durable && !s.AutoDelete {
		return 0
	}
	return 3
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

// arrivalQueues returns the queues for a message from a peer, which is lasting if it has left a durable queue for them.
// The unrouted queue stands for one that is gone or would lose it; but a fresh copy for a subscription or a connection's
// own queue ends with that. It takes the lock if it has to.
func (v *vhost) arrivalQueues(names []string, lasting bool) (queues []*Queue, err error) {
	homeless := false
	for _, name := range names {
		if q := v.queue(name); q != nil && !q.internal() && (!lasting || q.lasting.Load()) {
			queues = append(queues, q)
		} else if lasting || kindNamed(name) == ordinaryKind && !isMadeUp(name) {
			homeless = true
		}
	}
	if !homeless {
		return queues, nil
	}
	q, err := v.unrouted()
	if err == nil && !slices.Contains(queues, q) {
		queues = append(queues, q)
	}
	return queues, err
}

func (b *Broker) restoreInterests(stored []storedInterest) error {
	for _, v := range b.allVHosts() {
		for q := range v.allQueues() {
			if q.kind == linkKind {
				_, _ = v.peer(strings.TrimPrefix(q.name, define.LinkPrefix)) // its queue exists
			}
		}
	}
	var errs []error
	for _, in := range stored {
		v := b.vhost(in.VHost)
		v.mu.Lock()
		if p := v.peers[in.Peer]; p != nil {
			errs = append(errs, v.setStandIn(p, in.Interest, in.Sharing.compile()))
		}
		v.unlock()
	}
	return errors.Join(errs...)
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
			if s.Shares = append(s.Shares, name); q.standIn.served() {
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
			return fault.New(fault.NotFound, "no linked broker '%s' in vhost '%s'", id, v.name)
		case p.link != nil:
			return fault.New(fault.InUse, "the broker '%s' is connected: take the link out of both configurations first", id)
		}
		v.forgetInterests(p, func(Interest) bool { return true })
		return nil
	})
	if err != nil {
		return 0, err
	}
	n, err := a.run(ctx, p.outbound.name, Job{}, func(d *queue.Departure) ([]successor, error) {
		m := *d.Message
		extra := m.Extend()
		targets, err := a.vhost.arrivalQueues(p.queuesAt(d.Message), extra.Lasting)
		if err != nil || len(targets) == 0 {
			d.Fate = queue.FateUnroutable
			return nil, err
		}
		extra.Onward, extra.Lasting = nil, false
		s, err := movedTo(targets, &m, d.Entry.Attempts)
		return []successor{s}, err
	})
	if err != nil {
		return n, err
	}
	return n, a.conn.change(func(v *vhost) error {
		if p.link != nil || len(p.standIns) > 0 {
			return fault.New(fault.InUse, "the broker '%s' has connected again: take the link out of both configurations first", id)
		}
		_, err := v.carryOutDeletion(p.outbound, deletion{allow: func(s queue.Stats) error {
			if s.Ready+s.Arriving+s.Unacknowledged > 0 {
				return fault.New(fault.InUse, "more messages have arrived for the broker '%s': try again", id)
			}
			return nil
		}})
		if err == nil {
			delete(v.peers, id)
		}
		return err
	})
}

func (v *vhost) forgetInterests(p *peer, which func(Interest) bool) {
	for name, q := range p.standIns {
		if which(q.standIn.Interest) {
			_ = v.learn(p, Interest{Name: name, Removed: true}, &sharing{}) // a removal has nothing to compile
		}
	}
}
