package index

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/store"
)

// timedChange is a change to a Timed list that has not been made yet. Times come in any order, so one change at a
// time would decode a page for each; many together are made in order.
type timedChange struct {
	store.Held
	removed bool
	order   int32
}

// PutTimed adds an entry to the Timed list of its queue.
func (x *Index) PutTimed(e store.Held) error { return x.deferTimed(timedChange{Held: e}) }

// RemoveTimed takes it out again.
func (x *Index) RemoveTimed(e store.Held) error {
	return x.deferTimed(timedChange{Held: e, removed: true})
}

func (x *Index) deferTimed(c timedChange) error {
	c.order = int32(len(x.deferred))
	x.deferred = append(x.deferred, c)
	if len(x.deferred) < x.cache.limit/2 {
		return nil
	}
	return x.applyDeferred()
}

// applyDeferred makes the deferred changes. To make one twice does no harm, so after an error all of them stay.
func (x *Index) applyDeferred() (err error) {
	slices.SortFunc(x.deferred, func(a, b timedChange) int {
		if a.Queue == b.Queue && a.At != b.At {
			return cmp.Compare(a.At, b.At)
		}
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.order, b.order))
	})
	for i, c := range x.deferred {
		id := ID{Queue: c.Queue, Lane: Timed}
		switch next := x.deferred[min(i+1, len(x.deferred)-1)]; {
		case next.order != c.order && next.Queue == c.Queue && next.At == c.At && next.Seq == c.Seq: // a later one decides
		case c.removed:
			_, _, err = x.Remove(id, Key{c.At, c.Seq})
		default:
			_, _, err = x.Put(id, &Item{Entry: c.Entry})
		}
		if err != nil {
			return err
		}
	}
	x.deferred = nil
	return nil
}
