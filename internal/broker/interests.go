package broker

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// Sharing is the names that a link shares, as patterns. A nil list stands for all, and an empty one for none.
type Sharing struct {
	Queues []string `json:"queues"`
	Topics []string `json:"topics"`
}

type sharing struct {
	Sharing
	queue, topic func(name string) bool
	fresh        bool // stored interests may still hold other patterns
}

func (s Sharing) compile() *sharing {
	matcher := func(texts []string) func(string) bool {
		var patterns []route.Pattern
		for _, text := range texts {
			patterns = append(patterns, route.ParsePattern(text, route.Either))
		}
		return func(name string) bool {
			return texts == nil || slices.ContainsFunc(patterns, func(p route.Pattern) bool { return p.Match(name) })
		}
	}
	return &sharing{Sharing: s, queue: matcher(s.Queues), topic: matcher(s.Topics)}
}

// shares says whether a queue is one with those of its name at the peer. It needs the virtual host's lock.
func (s *sharing) shares(q *Queue) bool {
	switch {
	case q == nil || q.owner != nil:
		return false
	case q.isSubscription():
		return s.topic(q.destination().Name)
	}
	return !q.hidden() && q.name != UnroutedQueue && s.queue(q.name)
}

// touch has the peers told of a change to a destination. They hear of it before any message that follows.
func (v *vhost) touch(d message.Destination) { v.tell(d, 0) }

func (v *vhost) tell(d message.Destination, ended message.Time) {
	for _, p := range v.peers {
		if l := p.link; l != nil {
			if l.changed[d] = max(l.changed[d], ended); len(l.changed) == 1 {
				l.conn.out.Do(l.advertise)
			}
		}
	}
}

func (q *Queue) touch() { q.vhost.touch(message.Destination{Name: q.name}) }

// advertise is for the writer.
func (l *Link) advertise() {
	whole := l.told == nil
	if whole {
		l.told = map[string]Interest{}
	}
	var changes []Interest
	v := l.conn.vhost
	v.mu.Lock()
	for d, ended := range l.changed {
		key, in := d.String(), l.interestIn(d)
		if before, told := l.told[key]; told && !reflect.DeepEqual(before, in) || !told && !in.Removed {
			changes = append(changes, in.dated(ended))
		}
		if l.told[key] = in; in.Removed {
			delete(l.told, key)
		}
		if !d.Topic {
			l.reattach(d.Name)
			l.ask(d.Name)
		}
	}
	l.changed = map[message.Destination]message.Time{}
	v.unlock()
	if whole || len(changes) > 0 {
		l.wire.Learn(changes, whole)
	}
	l.answer()
}

// dated sets ChosenAt, given when the interest's subscription was last ended, if ever.
func (in Interest) dated(ended message.Time) Interest {
	if in.Removed {
		in.ChosenAt = ended
	} else if len(in.Consumers) > 0 && kindNamed(in.Name) == subscriptionKind {
		in.ChosenAt = message.Now()
	}
	return in
}

func (l *Link) interestIn(d message.Destination) Interest {
	v, none := l.conn.vhost, Interest{Name: d.Name, Topic: d.Topic, Removed: true}
	if d.Topic {
		if t := v.topic(d.Name); t != nil && t.owner != nil && !t.owner.admin {
			return Interest{Name: d.Name, Topic: true}
		}
		return none
	}
	q := v.queue(d.Name)
	if q == nil || q.internal() {
		return none
	}
	in := Interest{
		Name: q.name, Durable: q.def.Durable, Temporary: q.def.temporary, Owned: q.owner != nil, Shared: l.sharing.shares(q),
		AutoDelete: q.def.AutoDelete, AlwaysPersistent: q.durable && q.Settings().AlwaysPersistent,
		Selector: q.def.Selector, Topics: q.topicInterests(),
	}
	if !in.Shared && !in.Owned && len(in.Topics) == 0 {
		return none
	}
	for _, sink := range q.Sinks(false) {
		in.Consumers = append(in.Consumers, sink.(*feed).selector())
	}
	slices.Sort(in.Consumers)
	in.Consumers = slices.Compact(in.Consumers)
	return in
}

// selector returns what the feed asks of its queue's messages. A subscription's is applied on the way in.
func (f *feed) selector() string {
	if f.queue.isSubscription() {
		return ""
	}
	return f.consumer.spec.Selector
}

func (q *Queue) topicInterests() (list []TopicInterest) {
	if s := q.def.Subscription; s != nil {
		for _, t := range s.Topics {
			list = append(list, s.interest(t))
		}
		return list
	}
	for _, r := range q.vhost.rules.Load().virtualTopics {
		if topic, ok := r.topicOf(q.name); ok {
			list = append(list, TopicInterest{Key: topic, Dialect: route.ActiveMQ, SelectorAware: r.SelectorAware})
		}
	}
	for b := range q.bindings {
		if b.def.Exchange == message.TopicExchange {
			list = append(list, TopicInterest{Key: b.Key, Selector: b.def.Selector})
		}
	}
	slices.SortFunc(list, func(a, b TopicInterest) int { return strings.Compare(a.Key+a.Selector, b.Key+b.Selector) })
	return list
}

// Learn takes what the peer has to tell of its destinations.
func (l *Link) Learn(interests []Interest, whole bool) error {
	v := l.conn.vhost
	v.mu.Lock()
	defer v.unlock()
	named := map[string]bool{}
	l.sharing.fresh = whole
	for _, in := range interests {
		if in.Topic {
			l.learnTopic(in)
			continue
		}
		if err := v.learn(l.peer, in, l.sharing); err != nil {
			return err
		}
		l.followSubscriber(in)
		if named[in.Name] = true; !in.Shared {
			in.Consumers = nil
		}
		l.setDemands(in.Name, in.Consumers)
	}
	if whole {
		v.forgetInterests(l.peer, func(in Interest) bool { return !named[in.Name] })
	}
	return nil
}

// followSubscriber deletes an idle durable subscription that its client has ended at the peer, or uses there with
// other topics or another selector. JMS asks for that on one broker too. A link that was held brings old news, which
// must not undo what the client has done here since.
func (l *Link) followSubscriber(in Interest) {
	q := l.conn.vhost.queue(in.Name)
	if !l.sharing.shares(q) || !q.isSubscription() || !q.def.Durable || q.def.FromFile {
		return
	}
	if in.ChosenAt >= q.chosenAt && !slices.EqualFunc(q.topicInterests(), in.Topics, TopicInterest.sameAs) {
		_ = q.vhost.deleteQueue(q, Conditions{Unused: true}) // it stays for a consumer here, or a prepared transaction
	}
}

// learnTopic lists a temporary topic of the peer as the link's own, so that replies can be sent to it.
func (l *Link) learnTopic(in Interest) {
	v := l.conn.vhost
	if t := v.topic(in.Name); t == nil && !in.Removed {
		_ = v.openTopic(message.Destination{Name: in.Name, Topic: true, Temporary: true}, l.conn) // the peer has checked the name
	} else if t != nil && t.owner == l.conn && in.Removed {
		v.removeTopic(t)
	}
}
