package queue

import "github.com/pabal-mq/pabal/internal/message"

// entryOverheadBytes is about what a resident message costs besides its payload.
const entryOverheadBytes = 256

func cost(m *message.Message) int64 { return int64(m.Size()) + entryOverheadBytes }

// warm gives a cold entry its body.
func (q *Queue) warm(e *Entry, m *message.Message) {
	e.msg = m
	q.memory += cost(m)
}

// cool lets go of a body that can be read again.
func (q *Queue) cool(e *Entry) {
	if e.Home != Memory {
		q.dropBody(e)
	}
}

func (q *Queue) dropBody(e *Entry) {
	if e.msg != nil {
		q.memory -= cost(e.msg)
		e.msg = nil
	}
}

// spareMemory returns how many more bytes of bodies the queue may keep, which is negative when it has too many.
// Queues without consumers share half of the budget, so that they never crowd out the working ones.
func (q *Queue) spareMemory() int64 {
	s := q.Settings()
	mark, budget := s.MemoryHigh, q.shared.MemoryBytes
	if len(q.consumers) == 0 {
		mark, budget = s.MemoryLow, budget/2
	}
	return min(mark-q.memory, budget-q.shared.memory.Load()-(q.memory-q.reported))
}

// shed cools entries, the last to be delivered first, until the queue is within its mark.
func (q *Queue) shed() {
	for i := len(q.lanes) - 1; i >= 0; i-- {
		chunks := q.lanes[i].ready.chunks
		for c := len(chunks) - 1; c >= 0 && q.spareMemory() < 0; c-- {
			for _, e := range chunks[c] {
				q.cool(e)
			}
		}
	}
}

func (q *Queue) reportMemory() {
	if q.memory != q.reported {
		q.shared.memory.Add(q.memory - q.reported)
		q.reported = q.memory
	}
}
