package journal

import (
	"errors"
	"maps"
	"slices"
)

// spare is an allocated file that will become a segment. A file goes round: it is a spare, the active segment, a
// sealed segment, and once it is retired a spare again.
type spare struct {
	number uint32
	filled bool // it has been written to its end before
}

// claimSpare gives the writer the file for its next segment. It makes one if upkeep has none ready. The writer then
// calls rolled or returnSpare.
func (s *space) claimSpare() (spare, error) {
	for {
		s.mu.Lock()
		if n := len(s.spares); n > 0 {
			next := s.spares[n-1]
			s.spares, s.claimed = s.spares[:n-1], 1
			s.mu.Unlock()
			return next, nil
		}
		s.mu.Unlock()
		if err := s.addSpare(); err != nil {
			return spare{}, err
		}
	}
}

func (s *space) returnSpare(unused spare) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spares, s.claimed = append(s.spares, unused), 0
}

// rolled seals the active segment, and notes that the claimed spare has become the next.
func (s *space) rolled(start position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active.segment != 0 {
		s.sealLocked(s.active.segment, uint32(s.active.end))
		s.debit(max(0, s.active.end-s.FileBytes))
	}
	s.active, s.claimed = start, 0
}

func (s *space) sealLocked(id, end uint32) {
	s.sealed[id] = end
	s.sealedBytes += max(int64(end), s.FileBytes)
}

// sealedBefore returns the end of each sealed segment below an id.
func (s *space) sealedBefore(id uint32) map[uint32]uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	ends := maps.Clone(s.sealed)
	maps.DeleteFunc(ends, func(sealed, _ uint32) bool { return sealed >= id })
	return ends
}

func (s *space) newSpareNumber() uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSpare++
	return s.lastSpare
}

func (s *space) addSpare() error {
	number := s.newSpareNumber()
	path := s.numbered(sparePrefix, number)
	if err := s.allocate(path, nil); err != nil {
		return errors.Join(err, s.FS.Remove(path))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spares = slices.Insert(s.spares, 0, spare{number: number})
	s.debit(s.FileBytes)
	return nil
}

// provide looks at the volume, and allocates the spares that are due as far as they fit. One spare is always due,
// so that the journal can be drained after another program has filled the disk.
func (s *space) provide() error {
	for {
		if err := s.measure(); err != nil || !s.spareDue() {
			return err
		}
		if err := s.addSpare(); lacksRoom(err) {
			return s.measure()
		} else if err != nil {
			return err
		}
	}
}

func (s *space) spareDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := s.freeBytes >= s.FileBytes+s.margin() && (s.MaxFiles == 0 || s.allowance() >= s.FileBytes)
	return fits && s.active.segment != 0 && !s.stalled && len(s.spares)+s.claimed < s.minSpares()
}

func (s *space) minSpares() int { return max(1, s.InitialFiles-1-len(s.sealed)) }

// dropSurplus gives back the spares that are too many. A busy journal keeps enough to last from one checkpoint to
// the next, because writing over a used file is what makes a sync fast.
func (s *space) dropSurplus(idle bool) error {
	for s.hasSurplus(idle) {
		if _, err := s.dropSpare(); err != nil {
			return err
		}
	}
	return nil
}

func (s *space) hasSurplus(idle bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	keep := s.minSpares()
	if !idle {
		keep = max(keep, int(s.checkpointBytes()/s.FileBytes)+2)
	}
	return len(s.spares) > keep || len(s.spares) > 0 && s.MaxFiles != 0 && s.allowance() <= -s.FileBytes
}

// dropSpare gives the space of a spare back to the file system, if there is one.
func (s *space) dropSpare() (dropped bool, err error) {
	s.mu.Lock()
	if len(s.spares) == 0 {
		s.mu.Unlock()
		return false, nil
	}
	first := s.spares[0]
	s.spares = s.spares[1:]
	s.mu.Unlock()
	if err := s.FS.Remove(s.numbered(sparePrefix, first.number)); err != nil {
		return false, err
	}
	return true, s.measure()
}

// retire makes a spare of a sealed segment that no checkpoint needs. One that a large message has stretched is
// removed instead.
func (s *space) retire(id, end uint32) error {
	path := s.numbered(segmentPrefix, id)
	if int64(end) > 2*s.FileBytes {
		s.forget(id)
		return s.FS.Remove(path)
	}
	number := s.newSpareNumber()
	if err := s.FS.Rename(path, s.numbered(sparePrefix, number)); err != nil {
		return err
	}
	s.forget(id, spare{number, int64(end) >= s.segmentLimit()})
	return nil
}

// forget takes a sealed segment out of the account, and adds the spare that it has become, if any.
func (s *space) forget(id uint32, became ...spare) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealedBytes -= max(int64(s.sealed[id]), s.FileBytes)
	delete(s.sealed, id)
	s.spares = append(s.spares, became...)
}
