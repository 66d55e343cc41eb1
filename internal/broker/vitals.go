package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// SyncBounds are the upper bounds of the buckets of a SyncTimes.
var SyncBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// SyncTimes is a histogram of how long batches of messages have waited to be durable, whatever the store.
type SyncTimes struct {
	Counts [len(SyncBounds) + 1]int64 // the last is of those above every bound
	Sum    time.Duration
}

type syncTimer struct {
	counts [len(SyncBounds) + 1]atomic.Int64
	sum    atomic.Int64
}

func (t *syncTimer) note(d time.Duration) {
	i, _ := slices.BinarySearch(SyncBounds[:], d)
	t.counts[i].Add(1)
	t.sum.Add(int64(d))
}

// Vitals is a broker as a whole, at one moment.
type Vitals struct {
	Connections, Blocked int
	Prepared             int
	OldestPrepared       time.Time
	Unroutable           int64 // messages
	Sync                 SyncTimes
	StoreFull            bool
	Disk                 store.Usage // zero unless the store has files on this machine
}

// Vitals takes no queue's lock.
func (b *Broker) Vitals() Vitals {
	s := Vitals{StoreFull: b.StoreFull(), Sync: SyncTimes{Sum: time.Duration(b.syncs.sum.Load())}}
	for i := range s.Sync.Counts {
		s.Sync.Counts[i] = b.syncs.counts[i].Load()
	}
	for _, c := range b.conns() {
		c.out.mu.Lock()
		if s.Connections++; c.blockedBy != "" {
			s.Blocked++
		}
		c.out.mu.Unlock()
	}
	for _, br := range b.preparedBranches() {
		status, _ := br.status()
		if s.Prepared++; s.Prepared == 1 || status.Prepared.Before(s.OldestPrepared) {
			s.OldestPrepared = status.Prepared
		}
	}
	for _, v := range b.allVHosts() {
		s.Unroutable += v.misses.total()
	}
	for _, home := range b.shared.Stores {
		if m, ok := home.(store.Measured); ok {
			s.Disk = s.Disk.Plus(m.Usage())
		}
	}
	return s
}

// EachQueue passes the counts of every queue to visit, in no order. Its cost is that of reading them.
func (b *Broker) EachQueue(visit func(vhost, name string, s queue.Stats)) {
	for _, v := range b.allVHosts() {
		for q := range v.allQueues() {
			visit(v.name, q.name, q.Stats())
		}
	}
}

// StoreFull says whether the store has no room, or too little for the last message that it held back.
func (b *Broker) StoreFull() bool {
	if retry, ok := b.awaitedRoom.Load().(<-chan struct{}); ok {
		select {
		case <-retry:
		default:
			return true
		}
	}
	return b.store().Reserve(0) != nil
}
