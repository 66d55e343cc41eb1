package commit

import (
	"sync"

	"github.com/pabal-mq/pabal/internal/task"
)

// workers runs the stages that have batches. While any stage waits, a further worker is on its way, so a slow stage holds
// up no other. Mostly the first has run them all by then, which is far cheaper than a goroutine for each.
type workers struct {
	tasks *task.Group

	mu       sync.Mutex
	waiting  []*Stage
	starting bool // a worker has been started, and has not yet taken a stage
}

func (w *workers) add(s *Stage) {
	w.mu.Lock()
	w.waiting = append(w.waiting, s)
	w.unlockAndStart()
}

// unlockAndStart starts a worker if stages are waiting and none is on its way.
func (w *workers) unlockAndStart() {
	start := len(w.waiting) > 0 && !w.starting
	w.starting = w.starting || start
	w.mu.Unlock()
	if start {
		w.tasks.Go(w.work)
	}
}

func (w *workers) work() {
	w.mu.Lock()
	w.starting = false
	for len(w.waiting) > 0 {
		s := w.waiting[0]
		w.waiting[0], w.waiting = nil, w.waiting[1:]
		w.unlockAndStart()
		s.run()
		w.mu.Lock()
	}
	w.mu.Unlock()
}
