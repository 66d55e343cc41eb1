package journal

import (
	"context"
	"sync"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

// syncer makes the log durable, and calls the Done of batches in the order in which they were written. One sync
// runs at a time, and covers what was written before it began; the writer goes on meanwhile.
type syncer struct {
	ctx context.Context // the journal's: no sync begins after it has failed

	mu              sync.Mutex
	returned        sync.Cond // broadcast when a sync returns
	file            disk.File // the active segment; all earlier ones are durable
	written, synced int64     // lengths of the log
	syncing         bool
	err             error // of the sync that failed, after which there is no other

	waiting    []func() // the Done of written batches
	awaited    int64    // how much of the log must be durable before they are called
	confirming bool     // a goroutine is in confirm, and will see to them
	reusable   []func() // the memory of the last ones that were called
}

func newSyncer(ctx context.Context, length int64) *syncer {
	s := &syncer{ctx: ctx, written: length, synced: length}
	s.returned.L = &s.mu
	return s
}

// wrote notes that a write to a file has returned, and has given the log a length.
func (s *syncer) wrote(file disk.File, length int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file, s.written = file, length
}

// durable returns how much of the log has been synced.
func (s *syncer) durable() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.synced
}

// enqueue adds functions for confirm to call. If they are awaited, all that is written by now is synced first.
func (s *syncer) enqueue(awaited bool, done ...func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, done...)
	if awaited {
		s.awaited = s.written
	}
}

// confirm syncs and calls the waiting functions until there are none. If another goroutine is doing that already, it
// returns at once.
func (s *syncer) confirm() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.confirming {
		return nil
	}
	s.confirming = true
	defer func() { s.confirming = false }()
	for len(s.waiting) > 0 {
		group := s.waiting
		s.waiting, s.reusable = s.reusable, nil
		if err := s.syncLocked(s.awaited); err != nil {
			return err
		}
		s.mu.Unlock()
		for _, done := range group {
			done()
		}
		clear(group)
		s.mu.Lock()
		s.reusable = group[:0]
	}
	return nil
}

// syncTo returns once so much of the log is durable.
func (s *syncer) syncTo(length int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.syncLocked(length)
}

// syncLocked is syncTo for a caller that holds mu. It releases mu while it syncs or waits.
func (s *syncer) syncLocked(length int64) error {
	for {
		switch {
		case s.err != nil:
			return s.err
		case s.ctx.Err() != nil:
			return unknownOutcome(context.Cause(s.ctx))
		case s.synced >= length:
			return nil
		case s.syncing:
			s.returned.Wait()
		default:
			s.syncOnce()
		}
	}
}

func (s *syncer) syncOnce() {
	file, covered := s.file, s.written
	s.syncing = true
	s.mu.Unlock()
	err := file.Sync()
	s.mu.Lock()
	s.syncing = false
	if err != nil {
		s.err = unknownOutcome(err)
	} else {
		s.synced = covered
	}
	s.returned.Broadcast()
}
