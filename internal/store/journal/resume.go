package journal

import (
	"fmt"
	"os"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

// log returns the files as they were found, with no segment open.
func (r *recovery) log() *log {
	end := int64(r.ends[r.segment])
	l := &log{Options: r.Options, salt: r.salt, id: r.segment, end: end, synced: end, sealed: map[uint32]uint32{}}
	for _, id := range r.segments {
		if id != r.segment {
			l.seal(id, r.ends[id]) // one that the checkpoint left out is dead, and was about to be retired
		}
	}
	for _, n := range r.names.numbers(sparePrefix) {
		l.spares, l.lastSpare = append(l.spares, spare{number: n}), n
	}
	return l
}

// resume opens the last segment for writing, and makes durable all that was recovered.
func (r *recovery) resume(l *log) (err error) {
	if l.id == 0 {
		return nil
	}
	if l.file, err = r.FS.Open(r.numbered(segmentPrefix, l.id), os.O_RDWR); err != nil {
		return err
	}
	if l.size, err = l.file.Size(); err != nil {
		return err
	}
	data := make([]byte, r.tail.torn-r.tail.vouched)
	if _, err := l.file.ReadAt(data, r.tail.vouched); err != nil {
		return err
	}
	// Whole frames in a torn tail are erased with it, or they could come to follow new ones.
	if torn := data[r.tail.end-r.tail.vouched:]; len(torn) > 0 {
		if err := r.setAsideTorn(torn); err != nil {
			return err
		}
		clear(torn)
	}
	// The frames before it are written again. If their sync failed, the system may show them and yet have given
	// up on writing them.
	if _, err := l.file.WriteAt(data, r.tail.vouched); err != nil {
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
