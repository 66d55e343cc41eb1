package journal

import (
	"fmt"
	"os"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

// takeOver gives a journal the state and the files that were found, and returns its writer, with no segment open.
func (r *recovery) takeOver(j *Journal) *writer {
	end := position{r.segment, int64(r.ends[r.segment]), r.replayed}
	j.salt, j.state, j.syncer = r.salt, r.state, newSyncer(j.ctx, end.length)
	j.backlog.end = end
	j.space = &space{Options: r.Options, intake: &j.intake, active: end, sealed: map[uint32]uint32{}, lastEmpty: -1}
	for _, id := range r.segments {
		if id != r.segment {
			j.space.sealLocked(id, r.ends[id]) // one that the checkpoint left out is dead, and was about to be retired
		}
	}
	for _, n := range r.names.numbers(sparePrefix) {
		j.space.spares, j.space.lastSpare = append(j.space.spares, spare{number: n}), n
	}
	u := &upkeep{
		Journal: j, wake: make(chan struct{}, 1), roomWanted: make(chan chan bool),
		generation: r.generation, stale: r.stale,
	}
	u.review = true
	u.schedule()
	l := &log{Options: r.Options, salt: r.salt, syncer: j.syncer, space: j.space, position: end}
	return &writer{Journal: j, upkeep: u, log: l, recorded: end.length}
}

// resume opens the last segment for writing, and makes durable all that was recovered.
func (r *recovery) resume(l *log) (err error) {
	if l.segment == 0 {
		return nil
	}
	if l.file, err = r.FS.Open(r.numbered(segmentPrefix, l.segment), os.O_RDWR); err != nil {
		return err
	}
	if l.size, err = l.file.Size(); err != nil {
		return err
	}
	data := make([]byte, r.tail.torn-r.tail.durable)
	if _, err := l.file.ReadAt(data, r.tail.durable); err != nil {
		return err
	}
	// Whole frames in a torn tail are erased with it, or they could come to follow new ones.
	if torn := data[r.tail.end-r.tail.durable:]; len(torn) > 0 {
		if err := r.setAsideTorn(torn); err != nil {
			return err
		}
		clear(torn)
	}
	// The frames before it are written again. If their sync failed, the system may show them and yet have given
	// up on writing them.
	if _, err := l.file.WriteAt(data, r.tail.durable); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	return r.FS.SyncDir(r.Dir)
}

func (r *recovery) setAsideTorn(torn []byte) error {
	path := fmt.Sprintf("%s-%d", r.numbered(tornPrefix, r.segment), r.tail.end)
	if err := disk.WriteFile(r.FS, path, torn); disk.IsFull(err) {
		path = "none: the disk is full"
	} else if err != nil {
		return err
	}
	r.Logger.Warn("the journal ends in a write that was interrupted before it was confirmed; it is set aside",
		"file", r.numbered(segmentPrefix, r.segment), "offset", r.tail.end, "bytes", len(torn), "copy", path)
	return nil
}
