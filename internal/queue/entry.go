package queue

import (
	"math"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

const maxSeq = store.Seq(math.MaxUint64)

// Home says what holds an entry's message when memory does not.
type Home uint8

// The homes. The first two index Stores.ByHome.
const (
	Durable Home = iota
	Spilled
	Memory // nothing: the message stays in memory until it is settled
)

type state uint8

const (
	arriving state = iota
	written        // it waits to be revealed behind one that is still arriving
	ready
	parked // it waits for its redelivery delay
	out
	trashed
	gone
)

// Entry is a resident entry. Outside the package, its Seq, Lane, At, Size and Home may be read at any time,
// and its Attempts while it is out.
type Entry struct {
	store.Entry
	Home Home

	state state
	dying bool             // it is on its way to a dead-letter target, and gets there even if its queue is deleted
	slot  int32            // in Queue.out, while it is there
	msg   *message.Message // nil when the entry is cold: the body is only in its home
	rare  *rare            // nil for most entries
}

// rare is the part of an entry that few have.
type rare struct {
	group       *group       // while the entry is out or parked
	key         string       // its last-value key
	sent        message.Time // when that value reached its first broker
	moved       bool         // and whether it has been in another queue since
	replaced    bool         // a later value came while it was not ready
	staged      *Staged      // if it is arriving, and stands for a transaction's entries
	trash       *Trash       // if it was out or arriving when its queue was deleted
	formerGroup string       // while it is trashed
	declined    []*Consumer  // those that are not to have it again
}

func (e *Entry) ensureRare() *rare {
	if e.rare == nil {
		e.rare = &rare{}
	}
	return e.rare
}

func (e *Entry) staged() *Staged {
	if e.rare == nil {
		return nil
	}
	return e.rare.staged
}

func (e *Entry) trash() *Trash {
	if e.rare == nil {
		return nil
	}
	return e.rare.trash
}

// live says whether the entry is still one of its queue's.
func (e *Entry) live() bool { return e.state != gone && e.state != trashed && e.trash() == nil }

// Elsewhere keeps an entry from the consumer that had it, when it is joined with | to Returned or Failed.
const Elsewhere Outcome = 1 << 7

func (e *Entry) decline(c *Consumer) {
	r := e.ensureRare()
	r.declined = append(slices.DeleteFunc(r.declined, func(old *Consumer) bool { return old.closed }), c)
}

func (e *Entry) declinedBy(c *Consumer) bool {
	return e.rare != nil && slices.Contains(e.rare.declined, c)
}

// nowOrNever says whether an entry has its body, and no time to live at all.
func (e *Entry) nowOrNever() bool { return e.msg != nil && e.At == e.msg.Arrived }

// total counts entries and the bytes of their bodies.
type total struct{ count, bytes int64 }

func (t *total) add(e *Entry)    { t.count++; t.bytes += int64(e.Size) }
func (t *total) remove(e *Entry) { t.count--; t.bytes -= int64(e.Size) }

func (t total) plus(u total) total { return total{t.count + u.count, t.bytes + u.bytes} }

func (t total) minus(u total) total { return total{t.count - u.count, t.bytes - u.bytes} }

// Writes is a batch in the making for each store. A nil one is empty.
type Writes [2]*store.Batch

// To returns the batch for a home other than Memory.
func (w *Writes) To(h Home) *store.Batch {
	if w[h] == nil {
		w[h] = &store.Batch{}
	}
	return w[h]
}

// Delivered marks an entry that is out as delivered, and adds the record that gives its home its attempts.
func (w *Writes) Delivered(id store.QueueID, e *Entry) {
	e.Delivered = true
	if e.Home != Memory {
		b := w.To(e.Home)
		b.Updates = append(b.Updates, store.Update{Queue: id, Lane: e.Lane, Seq: e.Seq, Attempts: e.Attempts})
	}
}

// Settle adds the record that removes an entry of a queue from its home.
func (w *Writes) Settle(id store.QueueID, e *Entry) {
	if e.Home == Memory {
		return
	}
	b := w.To(e.Home)
	n := len(b.Settles)
	if n == 0 || b.Settles[n-1].Queue != id || b.Settles[n-1].Lane != e.Lane {
		b.Settles = append(b.Settles, store.Settle{Queue: id, Lane: e.Lane})
		n++
	}
	b.Settles[n-1].Seqs = append(b.Settles[n-1].Seqs, e.Seq)
}
