package broker

import (
	"strings"
)

// queueKind says what a queue is for. It is stored.
type queueKind string

const (
	ordinaryKind     queueKind = ""
	subscriptionKind queueKind = "subscription"
	schedulerKind    queueKind = "scheduler" // holds the delayed messages of topics and exchanges, and routes them when due
	linkKind         queueKind = "link"      // holds what is on its way to a linked broker
)

// The names under which administrators see the broker's own queues. No ordinary queue may have one.
const (
	subscriptionPrefix = "amq.sub."
	outboundPrefix     = "amq.link."
	scheduledQueue     = "amq.scheduled"
)

// UnroutedQueue takes the dead letters that have nowhere else to go. It is an ordinary queue, to which no policy applies.
const UnroutedQueue = "pabal.unrouted"

// kindNamed returns the kind for which a name is reserved. It is for a queue of which only the name is known, such as
// a peer's or one in a message's history.
func kindNamed(name string) queueKind {
	switch {
	case strings.HasPrefix(name, subscriptionPrefix):
		return subscriptionKind
	case strings.HasPrefix(name, outboundPrefix):
		return linkKind
	case name == scheduledQueue:
		return schedulerKind
	}
	return ordinaryKind
}

// CheckQueueName says why an ordinary queue cannot have a name.
func CheckQueueName(name string) error {
	if kindNamed(name) != ordinaryKind {
		return failf(Invalid, "the name '%.100s' is the broker's own, as are %s, %s* and %s*: choose another",
			name, scheduledQueue, subscriptionPrefix, outboundPrefix)
	}
	return checkName("queue", name)
}

// checkUnrouted keeps a client from making the unrouted queue one that loses what it is given.
func checkUnrouted(def *queueDef, owner *Conn) error {
	if def.Name == UnroutedQueue && (owner != nil || def.AutoDelete || len(def.Declared) > 0) {
		return failf(Refused, "queue '%s' keeps the broker's dead letters: declare it without arguments, and neither "+
			"exclusive nor auto-delete", UnroutedQueue)
	}
	return nil
}

func (q *Queue) isSubscription() bool { return q.kind == subscriptionKind }

// hidden says whether the queue is one that clients do not know as a destination.
func (q *Queue) hidden() bool { return q.kind != ordinaryKind }

// internal says whether only the broker may send to the queue and consume from it.
func (q *Queue) internal() bool { return q.kind == schedulerKind || q.kind == linkKind }

// fleeting says whether the queue cannot outlast its clients.
func (q *Queue) fleeting() bool { return q.owner != nil || q.isSubscription() && !q.durable }
