package bench

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"
)

// stampBytes is the start of every body: the message's number (8) and when it was sent (8). Filler follows.
const stampBytes = 16

// ledger numbers the messages, and checks that each arrives once and whole in each queue.
type ledger struct {
	epoch  time.Time
	body   []byte // what every message has after its stamp, too
	limit  int64  // of messages; none if zero
	queues int

	claimed, sent, received atomic.Int64

	mu                  sync.Mutex
	seen                []uint64 // a bit for each number and queue
	duplicated, damaged int64
	last                time.Duration // when the latest new message arrived
}

func newLedger(size int, limit int64, queues int) *ledger {
	l := &ledger{epoch: time.Now(), body: make([]byte, size), limit: limit, queues: queues}
	for i := range l.body {
		l.body[i] = byte(i % 251)
	}
	return l
}

func (l *ledger) now() time.Duration { return time.Since(l.epoch) }

// claim returns the number of the next message, unless enough have been sent.
func (l *ledger) claim() (uint64, bool) {
	n := l.claimed.Add(1)
	return uint64(n - 1), l.limit == 0 || n <= l.limit
}

func stamp(body []byte, number uint64, sent time.Duration) {
	binary.BigEndian.PutUint64(body, number)
	binary.BigEndian.PutUint64(body[8:], uint64(sent))
}

// arrive enters a delivery. If that is the first of an intact message, it returns when it was sent.
func (l *ledger) arrive(body []byte, queue int, now time.Duration) (sent time.Duration, first bool) {
	intact := len(body) == len(l.body) && bytes.Equal(body[stampBytes:], l.body[stampBytes:]) &&
		binary.BigEndian.Uint64(body) < uint64(l.claimed.Load())

	l.mu.Lock()
	defer l.mu.Unlock()
	if !intact {
		l.damaged++
		return 0, false
	}
	number := binary.BigEndian.Uint64(body)*uint64(l.queues) + uint64(queue)
	word, bit := number/64, uint64(1)<<(number%64)
	for uint64(len(l.seen)) <= word {
		l.seen = append(l.seen, 0)
	}
	if l.seen[word]&bit != 0 {
		l.duplicated++
		return 0, false
	}
	l.seen[word] |= bit
	l.last = max(l.last, now)
	l.received.Add(1)
	return time.Duration(binary.BigEndian.Uint64(body[8:])), true
}
