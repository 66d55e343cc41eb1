package journal

import (
	"cmp"
	"errors"

	"github.com/pabal-mq/pabal/internal/store"
)

// compaction empties a sealed segment by enqueuing its entries again, each in place of itself. Only the writer
// changes entries, so none can be settled between being read and being written.
type compaction struct {
	segment   uint32
	survivors survivors // still to be moved, by offset
}

// planCompaction starts on the sparsest segment, if enough is wasted or someone waits for room. It reports
// whether it looked at one.
func (w *writer) planCompaction() (bool, error) {
	id := w.sparsest()
	if id == 0 {
		return false, nil
	}
	w.review = true
	c, bytes, err := w.survey(id)
	if err != nil {
		return true, w.passOver(id, err)
	}
	// The live bytes of a segment leave out the shares of entries that are gone, so they can be too low.
	if room, _ := w.writable(); bytes > int64(w.log.sealed[id])*3/4 {
		return true, w.passOver(id, nil)
	} else if bytes > room-w.log.FileBytes/4 {
		w.review = false
		return false, nil
	}
	w.compaction = c
	return true, nil
}

// sparsest returns the segment to compact, or zero.
func (w *writer) sparsest() (sparsest uint32) {
	var waste int64
	for id, end := range w.log.sealed {
		live, limit := w.state.live[id], int64(end)/2
		if w.full {
			limit = int64(end) * 3 / 4
		} else if id == w.log.id-1 {
			continue // what lives in the newest is likely on its way to a consumer
		}
		if _, passed := w.passedOver[id]; passed || live == 0 || live > limit {
			continue
		}
		waste += int64(end) - live
		if sparsest == 0 || cmp.Or(cmp.Compare(live, w.state.live[sparsest]), cmp.Compare(id, sparsest)) < 0 {
			sparsest = id
		}
	}
	if waste <= w.log.checkpointBytes() && !w.full {
		return 0
	}
	return sparsest
}

// survey finds a segment's entries, and how many bytes it takes to copy them.
func (w *writer) survey(segment uint32) (c *compaction, bytes int64, err error) {
	c = &compaction{segment: segment}
	w.state.mu.Lock()
	err = w.state.index.InSegment(segment, c.survivors.add)
	w.state.mu.Unlock()
	c.survivors.sort()
	for i, s := range c.survivors {
		if bytes += entryBytes; i == 0 || s.offset != c.survivors[i-1].offset {
			bytes += int64(s.length)
		}
	}
	return c, bytes, err
}

// passOver leaves a segment alone until it changes. Damage in it is logged, and any other error returned.
func (w *writer) passOver(segment uint32, err error) error {
	if err != nil && (!errors.Is(err, store.ErrDamaged) || errors.Is(err, errUnknownOutcome)) {
		return err
	}
	if err != nil {
		w.log.Logger.Error("a journal file cannot be compacted", "error", err)
	}
	if w.passedOver == nil {
		w.passedOver = map[uint32]int64{}
	}
	w.passedOver[segment] = w.state.live[segment]
	return nil
}

// compact moves some survivors: more after more bytes of batches, so that it keeps up with any load.
func (w *writer) compact(bytes int64) error {
	c := w.compaction
	for goal := w.written + 2*bytes; len(c.survivors) > 0 && w.written <= goal; {
		if err := w.move(c.segment, c.survivors.next(min(writeBytes, w.log.FileBytes/8))); err != nil {
			w.compaction = nil
			return w.passOver(c.segment, err)
		}
	}
	if len(c.survivors) == 0 {
		w.compaction, w.review = nil, true
	}
	return nil
}

// move enqueues again those of some survivors that are still in a segment.
func (w *writer) move(segment uint32, part survivors) error {
	w.state.mu.Lock()
	enqueues, places, err := part.remaining(w.state.index, segment)
	w.state.mu.Unlock()
	if err != nil || len(enqueues) == 0 {
		return err
	}
	if err := w.fill(enqueues, places); err != nil {
		return err
	}
	if err = w.add(&store.Batch{Stage: part[0].list.Tx, Enqueues: enqueues}); err == nil {
		err = w.flush()
	}
	if err != nil {
		return unknownOutcome(err)
	}
	return nil
}
