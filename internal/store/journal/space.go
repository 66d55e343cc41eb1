package journal

import (
	"sync"
	"time"
)

// headroomFiles is the room that new messages may not take: one segment for the settles that drain a full
// journal, and one for compaction to copy into.
const headroomFiles = 2

// space keeps account of the log's files and of the volume, and tells the intake how much room is left. The writer
// and upkeep share it. Each changes the files without the lock, and then the account with it.
type space struct {
	*Options
	intake *intake

	mu          sync.Mutex
	active      position          // the end of the log
	sealed      map[uint32]uint32 // the end of each earlier segment
	sealedBytes int64
	spares      []spare // the last is used first
	claimed     int     // 1 while the writer turns a spare into a segment
	lastSpare   uint32

	freeBytes      int64 // on the volume: as last measured, less what the log has taken since
	takenBytes     int64 // by the log from the volume, ever
	checkpointSize int64

	// Lengths of the log: after its last message, and when upkeep last saw the state without entries.
	lastMessage, lastEmpty int64

	stalled bool // a write has found no room
	warned  time.Time
}

// wrote notes a write that ends at a position.
func (s *space) wrote(end position, messages bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = end
	if messages {
		s.lastMessage = end.length
	}
}

// sawEmpty notes that the log up to a length leaves no entry.
func (s *space) sawEmpty(length int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastEmpty = length
}

func (s *space) setCheckpointSize(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpointSize = bytes
}

// setStalled says whether the writer waits for room. While it does, nothing is reserved and no spare is made.
func (s *space) setStalled(stalled bool) {
	s.mu.Lock()
	s.stalled = stalled
	s.mu.Unlock()
	s.report(0)
}

// measure looks at the volume.
func (s *space) measure() error {
	s.mu.Lock()
	taken := s.takenBytes
	s.mu.Unlock()
	volume, err := s.FS.Volume(s.Dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeBytes = volume.FreeBytes - (s.takenBytes - taken) // the answer may be from before the writer took that
	return err
}

// debit accounts for bytes that the log has taken from the volume. The caller holds mu, as for the next four.
func (s *space) debit(bytes int64) {
	s.freeBytes -= bytes
	s.takenBytes += bytes
}

// margin is the part of the volume that is left for the next checkpoint and its index file.
func (s *space) margin() int64 { return s.checkpointBytes()/4 + 2*s.checkpointSize }

func (s *space) spareBytes() int64 { return int64(len(s.spares)+s.claimed) * s.FileBytes }

// allowance is how much the files may grow within MaxFiles.
func (s *space) allowance() int64 {
	return int64(s.MaxFiles-1)*s.FileBytes - s.spareBytes() - s.sealedBytes
}

// writableLocked returns how many more bytes the log can take, and how many it could without MaxFiles.
func (s *space) writableLocked() (bytes, onVolume int64) {
	allocated := s.FileBytes - s.active.end + s.spareBytes()
	growth := s.freeBytes - s.margin()
	if growth > 0 {
		growth -= growth % s.FileBytes
	}
	if s.MaxFiles == 0 {
		return allocated + growth, allocated + growth
	}
	return allocated + min(growth, s.allowance()), allocated + growth
}

// writable returns how many more bytes the log can take, the headroom included.
func (s *space) writable() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes, _ := s.writableLocked()
	return bytes
}

// report tells the intake how much room is left, after batches that had reserved some. It returns whether someone
// still waits for room.
func (s *space) report(used int64) (full bool) {
	s.mu.Lock()
	bytes, onVolume := s.writableLocked()
	headroom, stalled := headroomFiles*s.FileBytes, s.stalled
	left := room{bytes - headroom, bytes - headroom}
	if stalled {
		left = room{}
	} else if s.lastEmpty >= s.lastMessage && len(s.sealed) == 0 {
		left.alone = onVolume - headroom // or a message that is larger than MaxFiles allows would wait for ever
	}
	full = s.intake.report(left, used)
	s.mu.Unlock()
	switch {
	case !full || stalled:
	case bytes < onVolume:
		s.warn("the journal has reached its maximum file count: producers wait until queues are drained or the maximum is raised")
	default:
		s.warn("the journal's disk is full: producers wait until queues are drained or space is freed")
	}
	return full
}

// warn logs a lack of room, at most once a minute.
func (s *space) warn(text string) {
	s.mu.Lock()
	due, free := time.Since(s.warned) >= time.Minute, max(0, s.freeBytes)
	if due {
		s.warned = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.Logger.Warn(text, "dir", s.Dir, "free_bytes", free, "file_bytes", s.FileBytes)
	}
}
