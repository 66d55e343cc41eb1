package journal

import (
	"fmt"
	"time"
)

// headroomFiles is the room that new messages may not take: one segment for the settles that drain a full
// journal, and one for compaction to copy into.
const headroomFiles = 2

// space is what the writer knows about room.
type space struct {
	freeBytes int64 // on the volume, when it last looked
	full      bool  // someone waits for room
	warned    time.Time
}

// provide allocates the spares that are due, as far as they fit, and looks at the volume. One spare is always
// due, so that the journal can be drained after another program has filled the disk.
func (w *writer) provide() error {
	l := w.log
	for l.id != 0 && len(l.spares) < w.minSpares() && (l.MaxFiles == 0 || w.allowance() >= l.FileBytes) {
		if err := w.measure(); err != nil || w.freeBytes < l.FileBytes+w.margin() {
			return err
		}
		if err := l.addSpare(); lacksRoom(err) {
			break
		} else if err != nil {
			return err
		}
	}
	return w.measure()
}

func (w *writer) measure() error {
	volume, err := w.log.FS.Volume(w.log.Dir)
	w.freeBytes = volume.FreeBytes
	w.publishUsage()
	return err
}

func (w *writer) minSpares() int { return max(1, w.log.InitialFiles-1-len(w.log.sealed)) }

// surplus reports whether there is a spare too many. A busy journal keeps enough to last from one checkpoint to
// the next, because writing over a used file is what makes a sync fast.
func (w *writer) surplus() bool {
	l, keep := w.log, w.minSpares()
	if !w.idle {
		keep = max(keep, int(l.checkpointBytes()/l.FileBytes)+2)
	}
	return len(l.spares) > keep || len(l.spares) > 0 && l.MaxFiles != 0 && w.allowance() <= -l.FileBytes
}

// margin is the part of the volume that is left for the next checkpoint and its index file.
func (w *writer) margin() int64 { return w.log.checkpointBytes()/4 + 2*w.checkpointSize }

// allowance is how much the files may grow within MaxFiles.
func (w *writer) allowance() int64 {
	l := w.log
	return int64(l.MaxFiles-len(l.spares)-1)*l.FileBytes - l.sealedBytes
}

// writable returns how many more bytes the log can take, and how many it could without MaxFiles.
func (w *writer) writable() (bytes, onVolume int64) {
	l := w.log
	allocated := l.FileBytes - l.end + int64(len(l.spares))*l.FileBytes
	growth := w.freeBytes - w.margin()
	if growth > 0 {
		growth -= growth % l.FileBytes
	}
	if l.MaxFiles == 0 {
		return allocated + growth, allocated + growth
	}
	return allocated + min(growth, w.allowance()), allocated + growth
}

// report tells the intake how much room is left, after batches that had reserved some.
func (w *writer) report(used int64) {
	bytes, onVolume := w.writable()
	headroom := headroomFiles * w.log.FileBytes
	left := room{bytes - headroom, bytes - headroom}
	if len(w.state.live) == 0 && len(w.log.sealed) == 0 {
		left.alone = onVolume - headroom // or a message that is larger than MaxFiles allows would wait for ever
	}
	w.full = w.intake.report(left, used)
	if w.full && bytes < onVolume {
		w.warn("the journal has reached its maximum file count: producers wait until queues are drained or the maximum is raised")
	} else if w.full {
		w.warn("the journal's disk is full: producers wait until queues are drained or space is freed")
	}
}

// warn logs a lack of room, at most once a minute.
func (w *writer) warn(text string) {
	if time.Since(w.warned) >= time.Minute {
		w.warned = time.Now()
		w.log.Logger.Warn(text, "dir", w.log.Dir, "free_bytes", w.freeBytes, "file_bytes", w.log.FileBytes)
	}
}

// await repeats a step that needs space until it succeeds. Reservations keep the journal itself from using up the
// disk, so this waits only when another program has.
func (w *writer) await(step func() error) error {
	for {
		err := step()
		if !lacksRoom(err) {
			return err
		}
		if w.ticker == nil { // a repair does not wait
			return err
		}
		if freed, err := w.scavenge(); err != nil {
			return err
		} else if freed {
			continue
		}
		if w.intake.isClosed() {
			return fmt.Errorf("the journal could not write its last batches: %w", err)
		}
		w.freeBytes = 0
		w.intake.report(room{}, 0)
		w.warn("the journal's disk is full: nothing is stored or confirmed until space is freed")
		<-w.ticker.C
	}
}

// scavenge frees some space, if the journal holds any that it can do without.
func (w *writer) scavenge() (freed bool, err error) {
	if len(w.log.spares) > 0 {
		return true, w.log.dropSpare()
	}
	if len(w.dead()) == 0 {
		return false, nil
	}
	if err = w.checkpoint(); lacksRoom(err) {
		return false, nil
	}
	return true, err
}
