// Package task owns the goroutines that a broker starts by itself.
package task

import "sync"

// Group is goroutines that end together. The zero value is ready for use.
type Group struct {
	mu      sync.RWMutex // no other lock is taken under it
	stopped bool
	running sync.WaitGroup
}

// Go runs f in a goroutine, unless the group has been stopped. Timers and stores may call it at any time.
func (g *Group) Go(f func()) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if !g.stopped {
		g.running.Go(f)
	}
}

// Stop starts no more goroutines, and waits for those that run.
func (g *Group) Stop() {
	g.mu.Lock()
	g.stopped = true
	g.mu.Unlock()
	g.running.Wait()
}
