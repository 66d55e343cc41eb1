package queue

import (
	"iter"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// Fate is how a copy of a message ends. Every copy that the broker has accepted is in one place, or has had one fate.
type Fate uint8

// The fates.
const (
	FateAcknowledged Fate = iota + 1 // by a consumer
	FateExpired                      // and not dead-lettered
	FateOverflowed                   // pushed out by drop-oldest, and not dead-lettered
	FateRejected                     // by a consumer or the delivery limit, and not dead-lettered
	FateDeadLettered                 // for one of those three reasons
	FateUnroutable                   // it was for no queue
	FateDuplicate                    // it repeated a duplicate key, or was sent again after a failover
	FateReplaced                     // by a later value
	FatePurged                       // with all the queue's waiting messages
	FateDeleted                      // by an administrator, or with its queue
	FateMoved                        // to another queue, by an administrator or the scheduler
	FateForwarded                    // towards a linked broker
)

var fateNames = [...]string{
	FateAcknowledged: "acknowledged", FateExpired: "expired", FateOverflowed: "overflowed", FateRejected: "rejected",
	FateDeadLettered: "dead-lettered", FateUnroutable: "unroutable", FateDuplicate: "duplicate", FateReplaced: "replaced",
	FatePurged: "purged", FateDeleted: "deleted", FateMoved: "moved", FateForwarded: "forwarded",
}

// String returns the word by which users know the fate.
func (f Fate) String() string { return fateNames[f] }

// Fates counts the copies that have ended in a queue since the broker started. Each is counted once.
type Fates struct {
	Acknowledged int64 `json:"acknowledged"`
	Expired      int64 `json:"expired"`
	Overflowed   int64 `json:"overflowed"`
	Rejected     int64 `json:"rejected"`
	DeadLettered int64 `json:"dead_lettered"`
	Unroutable   int64 `json:"unroutable"`
	Duplicate    int64 `json:"duplicate"`
	Replaced     int64 `json:"replaced"`
	Purged       int64 `json:"purged"`
	Deleted      int64 `json:"deleted"`
	Moved        int64 `json:"moved"`
	Forwarded    int64 `json:"forwarded"`
}

func (f *Fates) of(fate Fate) *int64 {
	return [...]*int64{
		FateAcknowledged: &f.Acknowledged, FateExpired: &f.Expired, FateOverflowed: &f.Overflowed, FateRejected: &f.Rejected,
		FateDeadLettered: &f.DeadLettered, FateUnroutable: &f.Unroutable, FateDuplicate: &f.Duplicate, FateReplaced: &f.Replaced,
		FatePurged: &f.Purged, FateDeleted: &f.Deleted, FateMoved: &f.Moved, FateForwarded: &f.Forwarded,
	}[fate]
}

// All yields every fate with its count.
func (f Fates) All() iter.Seq2[Fate, int64] {
	return func(yield func(Fate, int64) bool) {
		for fate := FateAcknowledged; fate <= FateForwarded; fate++ {
			if !yield(fate, *f.of(fate)) {
				return
			}
		}
	}
}

// Ending is the end of one copy, or of a stretch of a lane's backlog.
type Ending struct {
	Queue  store.QueueID // zero for a message that reached none
	Name   string
	Fate   Fate
	Reason message.Reason // if it expired, overflowed or was rejected, whether it was then dead-lettered or not

	Lane        store.Lane
	First, Last store.Seq // zero for a copy that was accepted and never stored
	Count       int64
	Message     *message.Message // nil if only a store had it

	// Within says that only the entry has ended: the copy has a new one in the same queue, because its delay is over
	// or its priority has changed. That is not counted.
	Within bool
}

// end is the one way out. Whatever leaves a queue, or is accepted without being stored, passes here with its fate.
func (s *Shared) end(counts *Fates, e Ending) {
	if !e.Within {
		*counts.of(e.Fate) += e.Count
	}
	if s.Ended != nil {
		s.Ended(e)
	}
}

// Unroutable ends a message that reached no queue. The caller guards counts.
func (s *Shared) Unroutable(counts *Fates, m *message.Message) {
	s.end(counts, Ending{Fate: FateUnroutable, Count: 1, Message: m})
}

// Drop ends a copy that was accepted for the queue, and is not going to be stored.
func (q *Queue) Drop(m *message.Message, fate Fate) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.end(Ending{Fate: fate, Count: 1, Message: m})
}

// DropStaged ends the entries that a transaction has staged for the queue, which has been deleted.
func (q *Queue) DropStaged(s *Staged) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.end(Ending{Fate: FateDeleted, Count: s.total().count})
}

func (q *Queue) end(e Ending) {
	e.Queue, e.Name = q.id, q.Name()
	q.shared.end(&q.fates, e)
}

// ending describes the end of an entry.
func (e *Entry) ending(fate Fate, reason message.Reason) Ending {
	return Ending{Fate: fate, Reason: reason, Lane: e.Lane, First: e.Seq, Last: e.Seq, Count: 1, Message: e.msg}
}

// remove ends an entry that is out, and deletes it from its home.
func (q *Queue) remove(e *Entry, fate Fate, reason message.Reason) {
	q.writes.Settle(q.id, e)
	q.end(e.ending(fate, reason))
	q.release(e)
	if e.Seq > q.lane(e.Lane).horizon && e.Home != Memory {
		q.buried = append(q.buried, e)
	} else {
		q.unmark(e)
	}
}

// forget ends an entry that is out, and that the caller has deleted from its home.
func (q *Queue) forget(e *Entry, how Ending) {
	q.end(how)
	q.release(e)
	q.unmark(e)
}
