package broker

import (
	"strings"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
)

// queueKind says what a queue is for. It is stored.
type queueKind string

const (
	ordinaryKind     queueKind = ""
	subscriptionKind queueKind = "subscription"
	schedulerKind    queueKind = "scheduler" // holds the delayed messages of topics and exchanges, and routes them when due
	linkKind         queueKind = "link"      // holds what is on its way to a linked broker
)

// UnroutedQueue takes the dead letters that have nowhere else to go. It is an ordinary queue, to which no policy applies.
const UnroutedQueue = "pabal.unrouted"

// kindNamed returns the kind for which a name is reserved. It is for a queue of which only the name is known, such as
// a peer's or one in a message's history.
func kindNamed(name string) queueKind {
	switch {
	case strings.HasPrefix(name, define.SubscriptionPrefix):
		return subscriptionKind
	case strings.HasPrefix(name, define.LinkPrefix):
		return linkKind
	case name == define.ScheduledQueue:
		return schedulerKind
	}
	return ordinaryKind
}

// checkUnrouted keeps a client from making the unrouted queue one that loses what it is given.
func checkUnrouted(def *queueDef, owner *Conn) error {
	if def.Name == UnroutedQueue && (owner != nil || def.AutoDelete || len(def.Declared) > 0) {
		return fault.New(fault.Refused, "queue '%s' keeps the broker's dead letters: declare it without arguments, and neither "+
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
