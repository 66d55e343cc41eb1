package commit

import "sync"

// Stage finishes the batches of one source, such as a connection, once they are written. It has a worker while it has
// any, and takes them in the order in which the stores report them.
type Stage struct {
	pipeline *Pipeline

	mu      sync.Mutex
	written []*Batch
	spare   []*Batch // an empty list, to swap for that one
	running bool
}

// NewStage returns a stage. It needs no closing.
func (p *Pipeline) NewStage() *Stage { return &Stage{pipeline: p} }

// add is all that a store's goroutine does for a batch.
func (s *Stage) add(b *Batch) {
	s.mu.Lock()
	s.written = append(s.written, b)
	idle := !s.running
	s.running = true
	s.mu.Unlock()
	if idle {
		s.pipeline.workers.add(s)
	}
}

func (s *Stage) run() {
	for batches := s.take(nil); batches != nil; batches = s.take(batches) {
		for _, b := range batches {
			b.finish()
		}
	}
}

// take gives back the batches that are finished, and returns the next ones. With nil the stage is idle.
func (s *Stage) take(finished []*Batch) []*Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if finished != nil {
		clear(finished)
		s.spare = finished[:0]
	}
	s.running = len(s.written) > 0
	if !s.running {
		return nil
	}
	batches := s.written
	s.written, s.spare = s.spare, nil
	return batches
}

// Future tells whoever repeats a message when the batch of the original is finished.
type Future struct {
	mu      sync.Mutex
	done    bool
	waiters []func()
}

// Then makes a call when the batch is finished, which may be at once.
func (f *Future) Then(call func()) {
	f.mu.Lock()
	done := f.done
	if !done {
		f.waiters = append(f.waiters, call)
	}
	f.mu.Unlock()
	if done {
		call()
	}
}

func (f *Future) complete() {
	f.mu.Lock()
	waiters := f.waiters
	f.done, f.waiters = true, nil
	f.mu.Unlock()
	for _, call := range waiters {
		call()
	}
}
