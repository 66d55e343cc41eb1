package raftlog

import (
	"errors"
	"fmt"
	"math"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/journal"
)

const (
	headerKind    = "raft"
	headerVersion = 1

	verifyEntries = 32 // are read at a time
)

type header struct {
	writes             uint64 // how many there have been
	term, vote, commit uint64
	base               Point
	last               uint64
}

func (h *header) encode() []byte {
	return codec.AppendUints(make([]byte, 0, 32), headerVersion, h.writes, h.term, h.vote, h.commit, h.base.Index, h.base.Term, h.last)
}

// readHeader returns a journal's header, which is zero if it has none.
func readHeader(j *journal.Journal) (h header, err error) {
	state, err := j.State()
	if err != nil || len(state.Definitions) == 0 {
		return h, err
	}
	d := codec.NewDecoder(state.Definitions[0].Value)
	if d.Uint() > headerVersion {
		return h, fmt.Errorf("the Raft log was %w; run that version", codec.ErrNewer)
	}
	return header{d.Uint(), d.Uint(), d.Uint(), d.Uint(), Point{d.Uint(), d.Uint()}, d.Uint()}, d.Err()
}

// Reset makes an empty log that follows base. If the directory holds a log, its term and vote are kept.
func Reset(o journal.Options, base Point) error {
	j, err := journal.Open(o)
	if err != nil {
		return err
	}
	h, err := readHeader(j)
	if err != nil {
		return errors.Join(err, j.Close())
	}
	if h.term < base.Term {
		h.term, h.vote = base.Term, 0
	}
	h.base, h.last, h.commit = base, base.Index, base.Index
	h.writes++
	j.Append(&store.Batch{
		Definitions: []store.Definition{{Kind: headerKind, Value: h.encode()}},
		Purges:      []store.Purge{{Queue: queue, Last: math.MaxUint64}},
		Done:        func() {},
	})
	if err := j.Close(); err != nil {
		return err
	}
	return createWatermark(o, h.writes)
}

// Open reads and verifies all of a log that Reset has made. It fails with store.ErrDamaged unless every write
// that was reported durable is there.
func Open(o journal.Options) (*Log, error) {
	w, promised, err := openWatermark(o)
	if err != nil {
		return nil, err
	}
	j, err := journal.Open(o)
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	l := &Log{journal: j, watermark: w, cacheBytes: o.FileBytes / 4}
	if err := l.verify(promised); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) verify(promised uint64) (err error) {
	if l.header, err = readHeader(l.journal); err != nil {
		return err
	}
	if l.writes < promised {
		return damaged("the last %d writes are gone", promised-l.writes)
	}
	last := l.last
	for l.last = l.base.Index; l.last < last; {
		entries, err := l.load(l.last+1, min(l.last+verifyEntries, last)+1)
		if err != nil {
			return err
		}
		for _, e := range entries {
			l.push(e)
		}
	}
	return nil
}
