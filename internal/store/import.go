package store

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// importing is the kind of the definition that a store holds from the start of an import to its end.
const importing = "importing"

// The errors of an import.
var (
	ErrNotEmpty = errors.New("the store holds data")
	ErrNoRoom   = errors.New("the store has no room for all the messages")
	ErrPartial  = errors.New("the store holds only a part of a backup, whose restore did not finish; run 'pabal restore' again")
)

// Whole returns ErrPartial if an import into the store was begun and not finished.
func (s *State) Whole() error {
	if slices.ContainsFunc(s.Definitions, func(d Definition) bool { return d.Kind == importing }) {
		return ErrPartial
	}
	return nil
}

// Import fills a store with what export emits, and returns when that is durable. The store must be freshly opened,
// and be empty or hold only what an unfinished import left, which is dropped. Unless Import succeeds or the store
// was refused, its State is not Whole.
func Import(s Store, export func(emit func(*Batch) error) error) error {
	state, err := s.State()
	if err != nil {
		return err
	}
	if state.Whole() == nil && len(state.Definitions)+len(state.Lanes)+len(state.Prepared) > 0 {
		return ErrNotEmpty
	}
	in := importer{store: s}
	for _, b := range state.undo() {
		if err := in.append(b); err != nil {
			return err
		}
	}
	if err := export(in.append); err != nil {
		return err
	}
	if err := in.append(&Batch{Definitions: []Definition{{Kind: importing}}}); err != nil {
		return err
	}
	return in.await(0)
}

// undo returns the batches that leave a store with nothing but the definition that says an import is under way.
func (s *State) undo() []*Batch {
	first := &Batch{}
	for _, d := range s.Definitions {
		first.Definitions = append(first.Definitions, Definition{Kind: d.Kind, Key: d.Key})
	}
	first.Definitions = append(first.Definitions, Definition{Kind: importing, Value: []byte{}})
	for _, l := range s.Lanes {
		first.Purges = append(first.Purges, Purge{Queue: l.Queue, Lane: l.Lane, Last: math.MaxUint64})
	}
	batches := []*Batch{first}
	for _, p := range s.Prepared {
		batches = append(batches, &Batch{Outcome: &Outcome{Tx: p.Tx}})
	}
	return batches
}

// importer appends batches, and keeps only a few on their way.
type importer struct {
	store   Store
	pending []chan struct{}
}

func (in *importer) append(records *Batch) error {
	const maxPending = 8
	b := *records
	limited, _ := in.store.(Limited)
	for i := range b.Enqueues {
		b.Reserved += b.Enqueues[i].bytes()
		if limited != nil {
			if err := limited.Fits(b.Enqueues[i].Message); err != nil {
				return err
			}
		}
	}
	if err := in.reserve(b.Reserved); err != nil {
		return err
	}
	done := make(chan struct{})
	b.Done, in.pending = func() { close(done) }, append(in.pending, done)
	in.store.Append(&b)
	return in.await(maxPending)
}

// reserve does not wait for room, since nobody is draining the store.
func (in *importer) reserve(bytes int) error {
	if bytes == 0 || in.store.Reserve(bytes) == nil {
		return nil
	}
	if err := in.await(0); err != nil || in.store.Reserve(bytes) == nil {
		return err
	}
	return ErrNoRoom
}

// await waits until at most so many batches are pending.
func (in *importer) await(pending int) error {
	for ; len(in.pending) > pending; in.pending = in.pending[1:] {
		select {
		case <-in.pending[0]:
		case <-in.store.Failed():
			return fmt.Errorf("the store failed: %w", in.store.Close())
		}
	}
	return nil
}
