package broker

import (
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// A client that fails over sends again what was not answered, and so does a linked broker. To drop a new message for
// such a resend would lose it, whereas to keep a resend only doubles it. So whatever is in doubt counts as new.
const (
	// maxSequenceSpans bounds the holes in a producer's sequences that are remembered. Beyond, the oldest are forgotten.
	maxSequenceSpans = 32
	// maxFingerprints is how many sends are remembered under an id that several producers use.
	maxFingerprints = 64
)

// sendHistory is what the broker has stored under one producer's id.
type sendHistory struct {
	// Sequences is exact, because threads that share a producer may send 2 before 1.
	Sequences store.Spans `json:"sequences"`

	// Fingerprints has the first send, by which a second producer with the same id gives itself away. From then on the
	// history is Shared, it has the latest sends instead, and only those are known again.
	Fingerprints []fingerprint `json:"fingerprints"`
	Shared       bool          `json:"shared"`
}

type fingerprint struct {
	Sequence uint64 `json:"sequence"`
	Checksum uint32 `json:"checksum"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func fingerprintOf(sequence uint64, m *message.Message) fingerprint {
	return fingerprint{sequence, crc32.Update(crc32.Checksum(m.Properties, castagnoli), castagnoli, m.Body)}
}

// repeats says whether a send is one that has been stored. If it is not, but has the sequence of one, the id is shared.
func (h *sendHistory) repeats(s *Send) bool {
	if !h.Sequences.Has(store.Seq(s.Sequence)) {
		return false
	}
	same := !h.Shared
	if slices.ContainsFunc(h.Fingerprints, func(f fingerprint) bool { return f.Sequence == s.Sequence }) {
		same = slices.Contains(h.Fingerprints, fingerprintOf(s.Sequence, s.Message))
	}
	if same && s.Resumed {
		return true
	}
	h.Shared = true
	return false
}

func (h *sendHistory) add(s *Send) {
	seq := store.Seq(s.Sequence)
	if n := len(h.Sequences); n > 0 && h.Sequences[n-1].Last+1 == seq && seq > 0 {
		h.Sequences[n-1].Last = seq
	} else {
		h.Sequences = lastOf(h.Sequences.Plus(store.Between(seq, seq)), maxSequenceSpans)
	}
	if h.Shared || len(h.Fingerprints) == 0 {
		h.Fingerprints = lastOf(append(h.Fingerprints, fingerprintOf(s.Sequence, s.Message)), maxFingerprints)
	}
}

func lastOf[S ~[]T, T any](list S, n int) S { return list[max(0, len(list)-n):] }

// appendJSON is what encoding/json would make of the history, without allocating: it is written for every message.
func (h *sendHistory) appendJSON(dst []byte) []byte {
	pair := func(i int, first string, a uint64, second string, b uint64) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendUint(append(dst, first...), a, 10)
		dst = append(strconv.AppendUint(append(dst, second...), b, 10), '}')
	}
	dst = append(dst, `{"sequences":[`...)
	for i, span := range h.Sequences {
		pair(i, `{"first":`, uint64(span.First), `,"last":`, uint64(span.Last))
	}
	dst = append(dst, `],"fingerprints":[`...)
	for i, f := range h.Fingerprints {
		pair(i, `{"sequence":`, f.Sequence, `,"checksum":`, uint64(f.Checksum))
	}
	return append(strconv.AppendBool(append(dst, `],"shared":`...), h.Shared), '}')
}

// sends returns the history of a producer's mark. One that has only a sequence covers all up to that: it is a whole
// transaction's, or comes from a store of the first release.
func (m *mark) sends() *sendHistory {
	if m.history == nil {
		m.history = &sendHistory{Sequences: store.Between(1, store.Seq(m.sequence))}
	}
	return m.history
}

// isResent says whether a send has been stored before. If so, its answer will wait until that is durable.
func (c *Conn) isResent(o *op) bool {
	if o.arrived != nil { // a link sends in order
		return c.repeats(o.arrived.marks, o.Producer, o.Sequence)
	}
	w := &c.broker.producers
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.marks[markKey(o.Producer)]
	return e != nil && e.Value.(*mark).sends().repeats(&o.Send) && c.follows(e.Value.(*mark))
}

// dropResent ends the copies of a send that has been stored before.
func (c *Conn) dropResent(o *op) {
	for _, q := range o.targets {
		q.Drop(o.Message, queue.FateDuplicate)
	}
}

// rememberSend notes, in the open batch, that a send has been stored.
func (c *Conn) rememberSend(o *op) {
	b, m := c.batch(), o.Message
	stored := m.Persistent || slices.ContainsFunc(o.targets, func(q *Queue) bool { return q.Keeps(m) })
	if o.arrived != nil {
		o.arrived.marks.remember(b, o.Producer, o.Sequence, stored)
		return
	}
	w := &c.broker.producers
	w.mu.Lock()
	defer w.mu.Unlock()
	mark := w.touch(markKey(o.Producer))
	mark.sends().add(&o.Send)
	w.save(b, mark, stored)
}
