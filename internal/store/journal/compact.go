package journal

import (
	"cmp"
	"context"
	"errors"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
)

// compactor is upkeep's knowledge of compaction, which empties a sealed segment by moving its entries to the end of
// the log.
type compactor struct {
	source    uint32    // the segment that is being emptied
	survivors survivors // of the source, still to be moved, by offset

	review     bool             // the segments may have changed enough to look at them again
	compacted  int64            // the log's length when compaction last paused
	passedOver map[uint32]int64 // segments that were not worth compacting, or could not be, with their live bytes then
}

// compact moves survivors for a while: for longer after more batches, so that it keeps up with any load. If there
// may be more to do then, it asks for another round.
func (u *upkeep) compact(ctx context.Context) error {
	budget := min(2*(u.seen.length-u.compacted), u.options.checkpointBytes())
	defer func() { u.compacted = u.seen.length }()
	for budget >= 0 && ctx.Err() == nil {
		if len(u.survivors) == 0 {
			if err := u.chooseSource(); err != nil || len(u.survivors) == 0 {
				return err
			}
		}
		part := u.survivors.next(min(writeBytes, u.options.FileBytes/8))
		budget -= part.bytes()
		if err := u.move(ctx, part); err != nil {
			return err
		}
		signal(u.wake)
		if len(u.survivors) == 0 {
			u.review = true
			if err := u.look(); err != nil {
				return err
			}
		}
	}
	return nil
}

// chooseSource starts on the sparsest segment, if enough is wasted or someone waits for room.
func (u *upkeep) chooseSource() error {
	if !u.review && !u.full {
		return nil
	}
	if u.full && len(u.dead()) > 0 && !u.postponed {
		return nil // a checkpoint makes room with no copying
	}
	u.review = false
	for id := u.sparsest(); id != 0; id = u.sparsest() {
		found, err := u.survey(id)
		// The live bytes of a segment leave out the shares of entries that are gone, so they can be too low.
		if err != nil || found.bytes() > int64(u.seen.sealed[id])*3/4 {
			if err := u.passOver(id, err); err != nil {
				return err
			}
			continue
		}
		if found.bytes() <= u.space.writable()-u.options.FileBytes/4 {
			u.source, u.survivors = id, found
		}
		break
	}
	return nil
}

// sparsest returns the segment to compact, or zero.
func (u *upkeep) sparsest() (sparsest uint32) {
	var waste int64
	for id, end := range u.seen.sealed {
		live, limit := u.seen.live[id], int64(end)/2
		if u.full {
			limit = int64(end) * 3 / 4
		} else if id == u.seen.segment-1 {
			continue // what lives in the newest is likely on its way to a consumer
		}
		if _, passed := u.passedOver[id]; passed || live == 0 || live > limit {
			continue
		}
		waste += int64(end) - live
		if sparsest == 0 || cmp.Or(cmp.Compare(live, u.seen.live[sparsest]), cmp.Compare(id, sparsest)) < 0 {
			sparsest = id
		}
	}
	if waste <= u.options.checkpointBytes() && !u.full {
		return 0
	}
	return sparsest
}

// survey finds a segment's entries.
func (j *Journal) survey(segment uint32) (found survivors, err error) {
	err = j.withState(func(s *state) error { return s.index.InSegment(segment, found.add) })
	found.sort()
	return found, err
}

// passOver leaves a segment alone until it changes. Damage in it is logged, and any other error returned.
func (u *upkeep) passOver(segment uint32, err error) error {
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	if err != nil {
		u.options.Logger.Error("a journal file cannot be compacted", "error", err)
	}
	if u.passedOver == nil {
		u.passedOver = map[uint32]int64{}
	}
	u.passedOver[segment] = u.seen.live[segment]
	return nil
}

// move has the writer enqueue some of the source's survivors again, and waits for that.
func (u *upkeep) move(ctx context.Context, part survivors) error {
	m, err := u.prepareMove(u.source, part)
	if err != nil {
		u.survivors = nil
		return u.passOver(u.source, err)
	}
	u.intake.notify()
	for {
		select {
		case <-m.written:
			return nil
		case <-ctx.Done():
			return nil
		case answer := <-u.roomWanted:
			if err := u.makeRoom(answer); err != nil {
				return err
			}
		}
	}
}

// prepareMove reads the messages of those survivors that are still in a segment, and leaves the move in the backlog
// for the writer to take.
func (j *Journal) prepareMove(segment uint32, part survivors) (m *move, err error) {
	var places []index.Place
	err = j.withState(func(s *state) (err error) {
		var enqueues []store.Enqueue
		enqueues, places, err = part.remaining(s.index, segment)
		m = s.newMove(part[0].list.Tx, enqueues)
		j.backlog.watch(m)
		return err
	})
	if err == nil {
		err = j.fill(m.batch.Enqueues, places)
	}
	if err != nil {
		j.backlog.watch(nil)
		return nil, err
	}
	m.ready.Store(true)
	return m, nil
}
