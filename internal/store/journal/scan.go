package journal

import (
	"bytes"
	"errors"
	"slices"

	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/disk"
)

const windowBytes = 1 << 20

// scanner reads the frames of a segment, through a window that is as large as the largest of them.
type scanner struct {
	file    disk.File
	path    string
	segment uint32
	seed    seed
	size    int64

	window []byte
	base   int64
}

// at returns at least n bytes from an offset, which the file must have. They last until the next call.
func (s *scanner) at(offset, n int64) ([]byte, error) {
	if offset < s.base || offset+n > s.base+int64(len(s.window)) {
		length := int(min(max(n, windowBytes), s.size-offset))
		s.window, s.base = slices.Grow(s.window[:0], length)[:length], offset
		if _, err := s.file.ReadAt(s.window, offset); err != nil {
			s.window = s.window[:0]
			return nil, err
		}
	}
	return s.window[offset-s.base:], nil
}

// frame returns the frame that starts at an offset and ends by limit, or nil.
func (s *scanner) frame(offset, limit int64) (*frame, error) {
	limit = min(limit, s.size)
	if offset+frameHeaderBytes > limit {
		return nil, nil
	}
	data, err := s.at(offset, frameHeaderBytes)
	if err != nil {
		return nil, err
	}
	length := frameBytes(data)
	if seed(le.Uint64(data)) != s.seed || offset+length > limit {
		return nil, nil
	}
	if data, err = s.at(offset, length); err != nil {
		return nil, err
	}
	f, err := decodeFrame(data[:length], s.seed, s.segment, uint32(offset))
	if errors.Is(err, codec.ErrNewer) {
		return nil, newer(s.path, err)
	} else if err != nil {
		return nil, nil
	}
	return f, nil
}

// nextSeed returns the offset of the first seed from an offset on, or limit if there is none before it.
func (s *scanner) nextSeed(offset, limit int64) (int64, error) {
	pattern := le.AppendUint64(nil, uint64(s.seed))
	for n := int64(len(pattern)); offset+n <= min(limit, s.size); {
		data, err := s.at(offset, n)
		if err != nil {
			return 0, err
		}
		if i := bytes.Index(data, pattern); i >= 0 {
			return min(offset+int64(i), limit), nil
		}
		offset += int64(len(data)) - n + 1
	}
	return limit, nil
}

// walk calls visit for each frame between two offsets, and gap for each stretch that holds none.
func (s *scanner) walk(from, to int64, visit func(*frame) error, gap func(from, to int64) error) error {
	for at := from; at < to; {
		f, err := s.frame(at, to)
		switch {
		case err != nil:
			return err
		case f == nil:
			at, err = s.nextSeed(at+1, to)
		case from < at:
			from, err = at, gap(from, at)
		default:
			from, at, err = int64(f.end), int64(f.end), visit(f)
		}
		if err != nil {
			return err
		}
	}
	if from < to {
		return gap(from, to)
	}
	return nil
}

// tail describes the end of a segment that may have been written when the process or the machine stopped.
type tail struct {
	durable int64 // it is known to have been durable up to here
	end     int64 // the first flaw after that
	torn    int64 // what was written after the flaw reaches to here
}

// findTail looks at a segment from an offset up to which it is known to have been durable.
func (s *scanner) findTail(from int64) (t tail, err error) {
	var flaws []int64
	t = tail{durable: from, torn: from}
	err = s.walk(from, s.size, func(f *frame) error {
		t.durable, t.torn = max(t.durable, int64(f.synced)), int64(f.end)
		if len(f.broken) > 0 {
			flaws = append(flaws, int64(f.offset))
		}
		return nil
	}, func(from, _ int64) error {
		flaws = append(flaws, from)
		return nil
	})
	if err != nil {
		return t, err
	}
	t.end = t.torn
	if i, _ := slices.BinarySearch(flaws, t.durable); i < len(flaws) {
		t.end = flaws[i]
	}
	return t, s.includeFragments(&t)
}

// includeFragments extends a tail over the frames that follow the last whole one, and of which the seed is left.
func (s *scanner) includeFragments(t *tail) error {
	for at := t.torn; ; at++ {
		var err error
		if at, err = s.nextSeed(at, s.size); err != nil || at >= s.size {
			return err
		}
		end := s.size
		if at+frameHeaderBytes <= s.size {
			header, err := s.at(at, frameHeaderBytes)
			if err != nil {
				return err
			}
			end = min(end, at+frameBytes(header))
		}
		t.torn = max(t.torn, end)
	}
}
