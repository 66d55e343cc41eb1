package journal

import "github.com/pabal-mq/pabal/internal/store"

// Usage implements store.Measured.
func (j *Journal) Usage() store.Usage {
	if u := j.usage.Load(); u != nil {
		return *u
	}
	return store.Usage{}
}

func (u *upkeep) publishUsage() {
	usage := u.space.usage()
	for _, bytes := range u.seen.live {
		usage.LiveBytes += bytes
	}
	u.usage.Store(&usage)
}

func (s *space) usage() store.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := store.Usage{SpareBytes: s.spareBytes(), FreeBytes: max(0, s.freeBytes)}
	if s.active.segment != 0 {
		u.SpareBytes += max(0, s.FileBytes-s.active.end)
	}
	u.FileBytes = s.sealedBytes + s.active.end + u.SpareBytes
	return u
}
