// Package memory is a store that keeps nothing beyond the process: for tests, and for an embedded broker.
//
// A batch takes effect within Append, under one lock. Done is called from a goroutine that runs only while
// there are calls to make, so an idle store has none.
package memory

import (
	"sync"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// Store implements store.Store. It is never full, and never fails.
type Store struct {
	notifier sync.WaitGroup

	mu        sync.Mutex
	state     *state
	done      []func() // still to be called
	notifying bool
	closed    bool
}

var _ store.Store = (*Store)(nil)

// New returns an empty store.
func New() *Store { return &Store{state: newState()} }

// State implements store.Store.
func (s *Store) State() (*store.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.summary(), nil
}

// Reserve implements store.Store.
func (s *Store) Reserve(int) <-chan struct{} { return nil }

// ReserveMove implements store.Store.
func (s *Store) ReserveMove(int) <-chan struct{} { return nil }

// Append implements store.Store.
func (s *Store) Append(b *store.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.state.apply(b)
	if b.Done == nil {
		return
	}
	s.done = append(s.done, b.Done)
	if !s.notifying {
		s.notifying = true
		s.notifier.Go(s.notify)
	}
}

func (s *Store) notify() {
	for {
		s.mu.Lock()
		calls := s.done
		s.done, s.notifying = nil, len(calls) > 0
		s.mu.Unlock()
		if len(calls) == 0 {
			return
		}
		for _, done := range calls {
			done()
		}
	}
}

// Scan implements store.Store.
func (s *Store) Scan(queue store.QueueID, lane store.Lane, after store.Seq, limit int) ([]store.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.lanes[laneID{queue, lane}].after(key{seq: after}, limit), nil
}

// ScanTimed implements store.Store.
func (s *Store) ScanTimed(queue store.QueueID, after store.Entry, limit int) ([]store.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.timed[queue].after(key{after.At, after.Seq}, limit), nil
}

// Load implements store.Store.
func (s *Store) Load(queue store.QueueID, entries []store.Entry) ([]*message.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	messages := make([]*message.Message, len(entries))
	for i, e := range entries {
		if it := s.state.find(laneID{queue, e.Lane}, e.Seq); it != nil {
			messages[i] = it.message
		}
	}
	return messages, nil
}

// Failed implements store.Store.
func (s *Store) Failed() <-chan struct{} { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.notifier.Wait()
	return nil
}
