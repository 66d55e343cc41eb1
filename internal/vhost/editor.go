package vhost

import (
	"errors"
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// Editor is a virtual host while its lock is held. It is valid only during the call that passes it.
type Editor struct{ *VHost }

// Edit runs f under the virtual host's lock. What f stores is written as one batch, which nothing waits for; and a sender
// finds all of its changes or none.
func (v *VHost) Edit(f func(Editor) error) error {
	v.mu.Lock()
	defer v.endEdit()
	return f(Editor{v})
}

// Do is Edit for a function that cannot fail.
func (v *VHost) Do(f func(Editor)) {
	v.mu.Lock()
	defer v.endEdit()
	f(Editor{v})
}

func (v *VHost) endEdit() {
	Editor{v}.writeRecords()
	if v.routes.Load()%2 == 1 {
		v.routes.Add(1)
	}
	v.mu.Unlock()
}

// Change is Edit, and then waits until what f has stored is durable. It runs f once more if prepared transactions were
// in the way of a deletion.
func (v *VHost) Change(f func(Editor) error) error {
	err := v.changeOnce(f)
	if promised, ok := errors.AsType[*promisedError](err); ok {
		return promised.retry(func() error { return v.changeOnce(f) })
	}
	return err
}

func (v *VHost) changeOnce(f func(Editor) error) error {
	stored := false
	err := v.Edit(func(e Editor) error {
		if v.Stopping() {
			return commit.ErrStopped
		}
		before := v.recorded
		err := f(e)
		stored = v.recorded != before
		return err
	})
	if err != nil || !stored {
		return err
	}
	return v.Commit.Sync()
}

// Ended says whether the virtual host has been deleted, or the broker has stopped.
func (v Editor) Ended() bool { return v.stopped || v.Stopping() }

// Put stores a definition or, if value is nil, deletes it.
func (v Editor) Put(kind, key string, value any) {
	v.records = append(v.records, commit.Definition(kind, key, value))
	v.recorded++
}

// writeRecords must come before any record that depends on them.
func (v Editor) writeRecords() {
	if len(v.records) > 0 {
		v.Commit.Append(&store.Batch{Definitions: v.records})
		v.records = nil
	}
}

// Reroute must come before any change to the ways that messages take. See Router.find.
func (v Editor) Reroute() { v.routes.Or(1) }

// ChangeKind says what has happened to a destination.
type ChangeKind uint8

// The kinds of change.
const (
	Created      ChangeKind = iota
	Updated                 // a queue's definition, bindings or consumers
	Deleted                 // a queue or a topic
	Unsubscribed            // it follows Deleted if a subscription's own client has ended it
	HostDeleted             // it comes before all that the virtual host has is deleted
)

// Change is what observers are told.
type Change struct {
	Kind        ChangeKind
	Destination message.Destination // for a subscription, its first topic
	Queue       *Queue              // nil for a topic, and for another broker's queue
	Owner       *Owner
}

// Observe has f called, under the lock, after each change from now on.
func (v Editor) Observe(f func(Editor, Change)) { v.observers = append(v.observers, f) }

// Announce tells the observers of a change.
func (v Editor) Announce(c Change) {
	for _, f := range v.observers {
		f(v, c)
	}
}

// AnnounceQueue tells the observers of a change to a queue.
func (v Editor) AnnounceQueue(kind ChangeKind, q *Queue) {
	v.Announce(Change{Kind: kind, Destination: q.Def().Destination(), Queue: q, Owner: q.Owner})
}

// Owner is whoever has exclusive and temporary destinations. Anyone may send to those, and they end with their owner.
type Owner struct {
	User   string
	Client any // what the observers know it by; nil if it only stands for the clients of another broker

	// Guarded by the virtual host's lock.
	queues map[*Queue]struct{}
	topics map[*Topic]struct{}
}

// NewOwner returns an owner of nothing yet.
func NewOwner(user string, client any) *Owner {
	return &Owner{User: user, Client: client, queues: map[*Queue]struct{}{}, topics: map[*Topic]struct{}{}}
}

// QueuesOf returns the queues of an owner.
func (v Editor) QueuesOf(o *Owner) []*Queue { return slices.Collect(maps.Keys(o.queues)) }

// Disown deletes the destinations of an owner who has left.
func (v Editor) Disown(o *Owner) {
	for q := range o.queues {
		v.removeQueue(q)
	}
	for t := range o.topics {
		v.RemoveTopic(t)
	}
}
