package journal

import "github.com/pabal-mq/pabal/internal/store"

// Usage implements store.Measured.
func (j *Journal) Usage() store.Usage {
	if u := j.usage.Load(); u != nil {
		return *u
	}
	return store.Usage{}
}

func (w *writer) publishUsage() {
	l := w.log
	u := store.Usage{SpareBytes: max(0, l.size-l.end) + int64(len(l.spares))*l.FileBytes, FreeBytes: w.freeBytes}
	u.FileBytes = l.sealedBytes + l.end + u.SpareBytes
	for _, bytes := range w.state.live {
		u.LiveBytes += bytes
	}
	w.usage.Store(&u)
}
