package journal

import (
	"errors"
	"fmt"
	"os"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

const (
	// A sync of blocks that were written before has no metadata to commit, and takes half the time. So zeros
	// are written ahead of small writes. For large ones that would cost more than it saves.
	smallWriteBytes = 128 << 10
	fillAheadBytes  = 1 << 20
)

var zeros [fillAheadBytes]byte

// log is the segment files: the active one that is written, the sealed ones before it, and spares to follow.
type log struct {
	*Options
	salt salt

	file   disk.File // nil if the active segment takes no more frames
	id     uint32
	end    int64 // of its frames
	synced int64
	size   int64
	filled int64 // up to here the file has been written at some time

	sealed      map[uint32]uint32 // the end of each
	sealedBytes int64
	spares      []spare // the last is used first
	lastSpare   uint32
}

type spare struct {
	number uint32
	filled bool
}

// spent reports whether the next frame belongs in a new segment. That is decided before the frame's size is
// known, so the last frame may make its file longer; but no space is wasted, and any message fits.
func (l *log) spent() bool { return l.file == nil || l.end >= l.limit() }

func (l *log) limit() int64 { return l.FileBytes - l.FileBytes/64 }

// extend makes sure that a write of so many bytes will find room.
func (l *log) extend(bytes int) error {
	if size := l.end + int64(bytes); size > l.size {
		if err := l.file.Resize(size); err != nil {
			return err
		}
		l.size = size
	}
	return nil
}

func (l *log) write(frames []byte) error {
	end := l.end + int64(len(frames))
	if end > l.filled && len(frames) < smallWriteBytes && !l.Volatile {
		l.filled = min(end+fillAheadBytes, l.size)
		if _, err := l.file.WriteAt(zeros[:l.filled-end], end); err != nil {
			return unknownOutcome(err)
		}
	}
	if _, err := l.file.WriteAt(frames, l.end); err != nil {
		return unknownOutcome(err)
	}
	l.end = end
	return nil
}

func (l *log) sync() error {
	if l.synced < l.end {
		if err := l.file.Sync(); err != nil {
			return unknownOutcome(err)
		}
		l.synced = l.end
	}
	return nil
}

// errUnknownOutcome marks a failure that no retry can mend: after a failed sync the system may have dropped the
// data, and would report success the next time.
var errUnknownOutcome = errors.New("the journal cannot tell what is on the disk")

func unknownOutcome(err error) error { return fmt.Errorf("%w: %w", errUnknownOutcome, err) }

// lacksRoom reports whether a step failed only for want of space, and may be repeated.
func lacksRoom(err error) bool { return disk.IsFull(err) && !errors.Is(err, errUnknownOutcome) }

// roll seals the active segment and starts the next. The one is durable before the other has its name, and
// that has its header by then; so only the last segment can be torn, and never in its header.
func (l *log) roll() error {
	if err := l.sync(); err != nil {
		return err
	}
	if len(l.spares) == 0 {
		if err := l.addSpare(); err != nil {
			return err
		}
	}
	next := l.spares[len(l.spares)-1]
	from, to := l.numbered(sparePrefix, next.number), l.numbered(segmentPrefix, l.id+1)
	if err := l.prepare(from, segmentHeader{l.id + 1, uint32(l.end), l.salt}.encode()); err != nil {
		return err
	}
	if err := l.FS.Rename(from, to); err != nil {
		return err
	}
	l.spares = l.spares[:len(l.spares)-1]
	if err := errors.Join(l.FS.SyncDir(l.Dir), l.close()); err != nil {
		return unknownOutcome(err)
	}
	file, err := l.FS.Open(to, os.O_RDWR)
	if err != nil {
		return unknownOutcome(err)
	}
	if l.id != 0 {
		l.seal(l.id, uint32(l.end))
	}
	l.file, l.id, l.size = file, l.id+1, l.FileBytes
	l.end, l.synced, l.filled = segmentHeaderBytes, segmentHeaderBytes, 0
	if next.filled {
		l.filled = l.limit()
	}
	return nil
}

// prepare gives a file the size of a segment and, if there is one, its durable header.
func (l *log) prepare(path string, header []byte) error {
	f, err := l.FS.Open(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	if err = f.Resize(l.FileBytes); err == nil && header != nil {
		if _, err = f.WriteAt(header, 0); err == nil {
			err = f.Sync()
		}
	}
	return errors.Join(err, f.Close())
}

func (l *log) seal(id, end uint32) {
	l.sealed[id] = end
	l.sealedBytes += max(int64(end), l.FileBytes)
}

func (l *log) addSpare() error {
	l.lastSpare++
	path := l.numbered(sparePrefix, l.lastSpare)
	if err := l.prepare(path, nil); err != nil {
		return errors.Join(err, l.FS.Remove(path))
	}
	l.spares = append([]spare{{number: l.lastSpare}}, l.spares...)
	return nil
}

// dropSpare gives the space of a spare back to the file system.
func (l *log) dropSpare() error {
	first := l.spares[0]
	l.spares = l.spares[1:]
	return l.FS.Remove(l.numbered(sparePrefix, first.number))
}

// retire makes a spare of a sealed segment that no checkpoint needs.
func (l *log) retire(id uint32) error {
	path, end := l.numbered(segmentPrefix, id), int64(l.sealed[id])
	l.forget(id)
	if end > 2*l.FileBytes {
		return l.FS.Remove(path)
	}
	l.lastSpare++
	if err := l.FS.Rename(path, l.numbered(sparePrefix, l.lastSpare)); err != nil {
		return err
	}
	l.spares = append(l.spares, spare{l.lastSpare, end >= l.limit()})
	return nil
}

func (l *log) forget(id uint32) {
	l.sealedBytes -= max(int64(l.sealed[id]), l.FileBytes)
	delete(l.sealed, id)
}

func (l *log) close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
