package memory

import (
	"container/heap"
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/store"
)

// Export implements store.Store.
func (s *Store) Export(emit func(*store.Batch) error) error {
	s.mu.Lock()
	frozen := s.state.clone()
	s.mu.Unlock()

	x := &store.Exporter{Emit: emit}
	if err := x.Records(&store.Batch{Definitions: frozen.definitions.List()}); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(frozen.transactions)) {
		tx := frozen.transactions[id]
		tx.staged.Stage, tx.staged.Prepare = id, tx.prepared
		for _, e := range tx.staged.Enqueues {
			_ = x.Enqueue(id, e) // the error sticks
		}
		if err := x.Records(&tx.staged); err != nil {
			return err
		}
	}
	for lanes := frozen.cursors(); len(lanes) > 0; {
		if err := x.Enqueue(0, lanes.next()); err != nil {
			return err
		}
	}
	return x.Flush()
}

// cursor is what is left to export of a lane.
type cursor struct {
	queue store.QueueID
	items []item // never empty
	later []chunk
}

// cursors is a heap that merges the lanes by message id. Ids mostly rise along a lane, so that brings the holders
// of a message together.
type cursors []*cursor

func (s *state) cursors() (all cursors) {
	for id, lane := range s.lanes {
		all = append(all, &cursor{id.queue, lane.chunks[0].items, lane.chunks[1:]})
	}
	heap.Init(&all)
	return all
}

func (h *cursors) next() store.Enqueue {
	e := store.Enqueue{Message: (*h)[0].items[0].message}
	for len(*h) > 0 && (*h)[0].items[0].message == e.Message {
		c := (*h)[0]
		e.Entries = append(e.Entries, store.Held{Queue: c.queue, Entry: c.items[0].Entry})
		c.items = c.items[1:]
		if len(c.items) == 0 && len(c.later) > 0 {
			c.items, c.later = c.later[0].items, c.later[1:]
		}
		if len(c.items) == 0 {
			heap.Pop(h)
		} else {
			heap.Fix(h, 0)
		}
	}
	return e
}

func (h *cursors) Len() int { return len(*h) }

func (h *cursors) Less(i, j int) bool {
	return (*h)[i].items[0].message.ID < (*h)[j].items[0].message.ID
}

func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
