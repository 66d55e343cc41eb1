package journal

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
)

const (
	readBytes    = 256 << 10 // neighbouring messages are read together, up to this much
	readGapBytes = 8 << 10   // passing over this much costs about as much as another read
)

var readBuffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// State implements store.Store.
func (j *Journal) State() (summary *store.State, err error) {
	err = j.withState(func(s *state) (err error) {
		summary, err = s.summary()
		return err
	})
	return summary, err
}

// Scan implements store.Store.
func (j *Journal) Scan(queue store.QueueID, lane store.Lane, after store.Seq, limit int) ([]store.Entry, error) {
	return j.scan(index.ID{Queue: queue, Lane: lane}, index.Key{Seq: after}, limit)
}

// ScanTimed implements store.Store.
func (j *Journal) ScanTimed(queue store.QueueID, after store.Entry, limit int) ([]store.Entry, error) {
	return j.scan(timed(queue), index.Key{At: after.At, Seq: after.Seq}, limit)
}

func (j *Journal) scan(id index.ID, after index.Key, limit int) (entries []store.Entry, err error) {
	if limit <= 0 {
		return nil, nil
	}
	collect := func(it *index.Item) bool {
		if it.Seq == after.Seq && (id.Lane != index.Timed || it.At == after.At) {
			return true
		}
		if entries == nil {
			entries = make([]store.Entry, 0, min(limit, 1024))
		}
		entries = append(entries, it.Entry)
		return len(entries) < limit
	}
	err = j.withState(func(s *state) error { return s.index.Ascend(id, after, collect) })
	return entries, err
}

// Load implements store.Store.
func (j *Journal) Load(queue store.QueueID, entries []store.Entry) ([]*message.Message, error) {
	j.reading.RLock()
	defer j.reading.RUnlock()
	places, indexErr := j.locate(queue, entries)
	messages, err := j.read(places)
	return messages, worse(indexErr, err)
}

// locate returns the place of each entry's message, which is zero where there is none.
func (j *Journal) locate(queue store.QueueID, entries []store.Entry) (places []index.Place, err error) {
	places = make([]index.Place, len(entries))
	err = j.withState(func(s *state) (err error) {
		for i := range entries {
			it, _, getErr := s.index.Get(index.ID{Queue: queue, Lane: entries[i].Lane}, index.Key{Seq: entries[i].Seq})
			places[i], err = it.Place, worse(err, getErr)
		}
		return err
	})
	return places, err
}

// worse returns the first of two errors, unless it only reports damage and the second is a failure to read: the
// caller must not take for damaged what could not be looked at.
func worse(first, second error) error {
	if first == nil || second != nil && errors.Is(first, store.ErrDamaged) && !errors.Is(second, store.ErrDamaged) {
		return second
	}
	return first
}

// read returns the message at each place, or nil where the place is zero or the message cannot be read.
func (j *Journal) read(places []index.Place) ([]*message.Message, error) {
	r := reader{journal: j, places: places, messages: make([]*message.Message, len(places))}
	order := make([]int, 0, len(places))
	for i, place := range places {
		if place.Segment != 0 {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(places[a].Segment, places[b].Segment), cmp.Compare(places[a].Offset, places[b].Offset))
	})
	for len(order) > 0 {
		n := 1
		for n < len(order) && places[order[n]].Segment == places[order[0]].Segment {
			n++
		}
		r.readSegment(order[:n])
		order = order[n:]
	}
	return r.messages, r.err
}

// reader reads messages in the order of the log.
type reader struct {
	journal  *Journal
	places   []index.Place
	messages []*message.Message
	previous *message.Message
	err      error

	path string // of the current segment
	seed seed
}

// readSegment reads some of the places, which are in one segment and in order.
func (r *reader) readSegment(order []int) {
	o, first := &r.journal.options, r.places[order[0]]
	r.path, r.seed = o.numbered(segmentPrefix, first.Segment), r.journal.salt.seed(first.Segment)
	file, err := o.FS.Open(r.path, os.O_RDONLY)
	if disk.IsMissing(err) {
		err = r.damage(first, "the file is missing")
	}
	if err != nil {
		r.err = worse(r.err, err)
		return
	}
	buf := readBuffers.Get().(*[readBytes]byte)
	defer readBuffers.Put(buf)
	for len(order) > 0 {
		order = r.readRun(file, buf[:], order)
	}
	r.err = worse(r.err, file.Close())
}

// readRun reads the first of some places and those near it with one call, and returns the others.
func (r *reader) readRun(file disk.File, buf []byte, order []int) (rest []int) {
	first := r.places[order[0]]
	start, end := first.Offset, first.Offset+first.Length
	n := 1
	for ; n < len(order); n++ {
		next := r.places[order[n]]
		if next.Offset > end+readGapBytes || next.Offset+next.Length-start > readBytes {
			break
		}
		end = next.Offset + next.Length
	}
	pooled := end-start <= readBytes
	if !pooled {
		buf = make([]byte, end-start)
	}
	got, err := file.ReadAt(buf[:end-start], int64(start))
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = worse(r.err, err)
		return order[n:]
	}
	for _, i := range order[:n] {
		place := r.places[i]
		payload := buf[min(int(place.Offset-start), got):min(int(place.Offset-start+place.Length), got)]
		if pooled {
			payload = bytes.Clone(payload)
		}
		r.messages[i], err = r.decode(place, payload)
		r.err = worse(r.err, err)
	}
	return order[n:]
}

func (r *reader) decode(place index.Place, payload []byte) (*message.Message, error) {
	if !r.seed.intact(place.Offset, payload) {
		return nil, r.damage(place, brokenMessage)
	}
	m, err := codec.DecodeMessage(payload[checksumBytes:], r.previous)
	if errors.Is(err, codec.ErrNewer) {
		return nil, newer(r.path, err)
	}
	if err != nil {
		return nil, r.damage(place, "a message is malformed")
	}
	r.previous = m
	return m, nil
}

const brokenMessage = "a message fails its checksum"

func (r *reader) damage(place index.Place, problem string) error {
	return &Damage{File: r.path, Offset: int64(place.Offset), Bytes: int64(place.Length), Problem: problem}
}
