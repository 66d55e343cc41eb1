// Package store defines the broker's durable state: the records that change it, and the interface through
// which every store takes them and answers reads.
//
// State is what replaying the batches gives. A record carries a decision, not a request: applying one cannot
// fail, reads no clock and makes no ids. A record that names something absent does nothing.
package store

import (
	"errors"

	"github.com/pabal-mq/pabal/internal/message"
)

// Store keeps definitions, messages and transactions. All its methods are safe for concurrent use.
//
// Reads see every batch whose Done has been called, and may see later ones.
type Store interface {
	// State returns what a broker needs to start. Its cost does not follow the number of entries.
	State() (*State, error)

	// Reserve sets room aside for bytes of new messages, which a later batch claims in its Reserved field, and
	// returns nil. If the store is too full it reserves nothing, and returns a channel that is closed when it
	// is worth asking again. A full store still takes batches without messages, so that it can be drained.
	Reserve(bytes int) (retry <-chan struct{})

	// ReserveMove is Reserve for a message that takes the place of one which the same batch settles. It may use
	// some room that new messages may not, so that a store which is full of expired messages does not stay so.
	ReserveMove(bytes int) (retry <-chan struct{})

	// Append takes over a batch and returns without waiting for I/O. Batches take effect in the order of the
	// calls, each whole or not at all.
	Append(b *Batch)

	// Scan returns up to limit entries of a lane whose sequence is above after, in order. Fewer than limit
	// means that there are no more.
	Scan(queue QueueID, lane Lane, after Seq, limit int) ([]Entry, error)

	// ScanTimed returns up to limit of a queue's entries that have an At, from any lane, in the order of
	// (At, Seq), starting after the given one. The zero Entry starts at the beginning.
	ScanTimed(queue QueueID, after Entry, limit int) ([]Entry, error)

	// Load returns the message of each entry, which is identified by its Lane and Seq. The message is nil where
	// the entry is gone, and where it is damaged; then the others are returned too, with an error that wraps
	// ErrDamaged.
	Load(queue QueueID, entries []Entry) ([]*message.Message, error)

	// Export emits batches that give an empty store what this one held at one moment, between the call and the
	// first batch. Writing goes on meanwhile, however slow emit is. The definitions come first. Transactions that
	// are not prepared are included, as batches with a Stage. The batches are bounded and have no Done; emit may
	// keep them, but not change them. Export stops at emit's first error, and at damage.
	Export(emit func(*Batch) error) error

	// Failed is closed when the outcome of a write is unknown. From then on no Done is called, and Close
	// returns the cause.
	Failed() <-chan struct{}

	// Close makes everything that was appended durable, and releases the store. Later batches are dropped.
	Close() error
}

// ErrDamaged marks stored bytes that fail their checksum.
var ErrDamaged = errors.New("the store is damaged")

// State is a summary of a store.
type State struct {
	Definitions []Definition // in the order in which each was last put
	Lanes       []LaneTotal  // those that hold entries
	Prepared    []Prepared   // a transaction that was not prepared does not outlive the store's Close
}

// LaneTotal counts the entries of a lane.
type LaneTotal struct {
	Queue QueueID
	Lane  Lane
	Count int64
	Bytes int64 // the sum of their Size
}

// Prepared is a transaction that awaits its outcome.
type Prepared struct {
	Tx       TxID
	Info     []byte      // as given to Prepare
	Enqueued []LaneTotal // what it has staged
	Settled  []Held      // the entries that it will settle, and that exist
}

// Held is an entry of a queue.
type Held struct {
	Queue QueueID
	Entry
}
