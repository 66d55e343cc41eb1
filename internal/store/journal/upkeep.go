package journal

import (
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/store/journal/index"
)

// A checkpoint is also due when a replay would have this much to do, or the index holds this much in memory.
const (
	checkpointChanges     = 2_000_000
	checkpointPackedBytes = 16 << 20
)

// upkeep is what the writer knows about checkpoints and compaction.
type upkeep struct {
	generation     uint64
	checkpointed   int64 // what was written at the last checkpoint
	checkpointSize int64
	stale          bool // a checkpoint is due, whatever was written
	starved        bool // the last one found no room, so the next waits for a tick

	review bool  // the segments may have changed enough to look at them again
	idle   bool  // nothing was written from the last tick but one to the last
	ticked int64 // what was written at the last tick

	compaction *compaction
	passedOver map[uint32]int64 // segments that were not worth compacting, or could not be, with their live bytes then
}

// step does one bounded piece of upkeep after so many bytes of batches, and reports whether it found any to do.
func (w *writer) step(bytes int64) (busy bool, err error) {
	w.idle = w.idle && bytes == 0
	switch {
	case w.checkpointDue():
		err = w.tryCheckpoint()
	case w.surplus():
		if err = w.log.dropSpare(); err == nil {
			err = w.measure()
		}
	case w.compaction != nil:
		err = w.compact(bytes)
	case w.review || w.full:
		w.review = false
		if busy, err = w.planCompaction(); !busy {
			return false, err
		}
	default:
		return false, nil
	}
	w.report(0)
	return true, err
}

// tick does what no batch would prompt.
func (w *writer) tick() error {
	w.idle, w.ticked = w.written == w.ticked, w.written
	w.review, w.starved = true, false
	w.stale = w.stale || len(w.dead()) > 0
	maps.DeleteFunc(w.passedOver, func(id uint32, live int64) bool { return w.state.live[id] != live })
	if err := w.vouch(); err != nil {
		return err
	}
	return w.provide()
}

func (w *writer) checkpointDue() bool {
	if w.starved {
		return false
	}
	// A large state is saved less often, so that saving it stays a small part of what is written.
	if w.stale || w.written-w.checkpointed >= max(w.log.checkpointBytes(), 4*w.checkpointSize) ||
		w.state.changes >= checkpointChanges || w.full && len(w.dead()) > 0 {
		return true
	}
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	return w.state.index.PackedBytes() >= checkpointPackedBytes
}

// dead returns the sealed segments that hold no entry's message, now or for an export.
func (w *writer) dead() (ids []uint32) {
	for id := range w.log.sealed {
		if w.state.live[id] == 0 && !w.state.exported(segmentPrefix, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// tryCheckpoint takes a checkpoint, at the cost of spares if the disk is full, or else puts it off.
func (w *writer) tryCheckpoint() error {
	for {
		err := w.checkpoint()
		if !lacksRoom(err) {
			return err
		}
		if len(w.log.spares) == 0 {
			w.starved = true
			return w.measure()
		}
		if err := w.log.dropSpare(); err != nil {
			return err
		}
	}
}

// checkpoint saves the state, and then lets go of the files that it does not need.
func (w *writer) checkpoint() error {
	if err := w.save(); err != nil {
		return err
	}
	return w.release()
}

func (w *writer) save() error {
	if err := w.log.sync(); err != nil {
		return err
	}
	data, err := w.snapshot()
	if err == nil && !w.log.Volatile {
		err = w.log.saveCheckpoint(data)
	}
	if err != nil {
		return err
	}
	w.checkpointed, w.checkpointSize, w.state.changes, w.stale = w.written, int64(len(data)), 0, false
	return nil
}

// snapshot flushes the index, and returns the checkpoint that goes with it.
func (w *writer) snapshot() ([]byte, error) {
	l, s := w.log, w.state
	w.generation++
	c := checkpoint{w.generation, l.salt, l.id, map[uint32]uint32{l.id: uint32(l.end)}, s}
	for id, end := range l.sealed {
		if s.live[id] > 0 {
			c.ends[id] = end
		}
	}
	s.dropCommits(slices.Sorted(maps.Keys(c.ends)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.index.Flush(); err != nil || l.Volatile {
		return nil, err
	}
	return c.encode(make([]byte, 0, w.checkpointSize+w.checkpointSize/4)), nil
}

// release retires the dead segments and removes the unused index files. It must directly follow a save.
func (w *writer) release() error {
	l := w.log
	if dead := w.dead(); len(dead) > 0 {
		// A reader who found a place in one of them must finish first. No later one can find such a place.
		w.reading.Lock()
		defer w.reading.Unlock()
		for _, id := range dead {
			if err := l.retire(id); err != nil {
				return unknownOutcome(err)
			}
		}
	}
	names, err := l.FS.List(l.Dir)
	if err != nil {
		return err
	}
	used := w.state.index.Files()
	for _, n := range listing(names).numbers(index.FilePrefix) {
		if _, found := slices.BinarySearch(used, n); !found && !w.state.exported(index.FilePrefix, n) {
			if err := l.FS.Remove(l.numbered(index.FilePrefix, n)); err != nil {
				return err
			}
		}
	}
	return w.measure()
}
