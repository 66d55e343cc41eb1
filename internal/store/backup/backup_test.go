package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// writes keeps each write, which is a frame.
type writes [][]byte

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, bytes.Clone(p))
	return len(p), nil
}

func sample(t testing.TB, maxBody, batches int) (*memory.Store, writes) {
	s := memory.New()
	storetest.NewWorkload(1, maxBody, 2000).Feed(t, batches, s)
	var frames writes
	if err := Write(&frames, s); err != nil {
		t.Fatal(err)
	}
	return s, frames
}

func restore(data []byte) (*memory.Store, error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	s := memory.New()
	return s, store.Import(s, r.Export)
}

// refused fails the test unless a restore fails with one of some errors, and leaves no store that looks whole.
func refused(t *testing.T, data []byte, causes ...error) {
	t.Helper()
	s, err := restore(data)
	if !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		t.Fatalf("%d bytes gave %v; want one of %v", len(data), err, causes)
	}
	if s != nil {
		if state, _ := s.State(); state.Whole() == nil {
			t.Fatalf("after %v the store looks whole", err)
		}
	}
}

func TestRestoreGivesWhatWasBackedUp(t *testing.T) {
	source, frames := sample(t, 4000, 1000)
	storetest.Commit(t, source, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(1<<40, 3*store.MaxBatchBytes, 1)}})
	var all bytes.Buffer
	if err := Write(&all, source); err != nil || len(frames) < 5 {
		t.Fatal(err, len(frames))
	}
	restored, err := restore(all.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	storetest.Same(t, restored, source)

	state, _ := source.State()
	r, _ := NewReader(bytes.NewReader(all.Bytes()))
	err = r.Export(func(*store.Batch) error { return nil })
	if err != nil || r.Entries == 0 || r.Entries != r.Expected || r.Prepared != int64(len(state.Prepared)) || r.Bytes != int64(all.Len()) {
		t.Errorf("the reader counted %+v, %v", r, err)
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	_, frames := sample(t, 8, 12)
	data := slices.Concat(frames...)
	refused(t, nil, ErrForeign)
	refused(t, []byte("\x1f\x8b a compressed file"), ErrForeign)
	refused(t, append(slices.Clone(data), '\n'), ErrAltered)
	for i := 1; i < len(data); i++ {
		refused(t, data[:i], ErrTruncated)
		changed := slices.Clone(data)
		changed[i] ^= 1 << (i % 8)
		refused(t, changed, ErrAltered, ErrForeign, codec.ErrNewer)
	}
}

func TestFramesThatAreLostRepeatedOrMovedAreRefused(t *testing.T) {
	_, f := sample(t, 4000, 1000)
	for _, frames := range []writes{
		slices.Concat(f[:2], f[3:]), slices.Concat(f[:3], f[2:]), slices.Concat(f[:1], f[2:3], f[1:2], f[3:]),
	} {
		refused(t, slices.Concat(frames...), ErrAltered)
	}
}

func TestANewerBackupIsNamedAsSuch(t *testing.T) {
	refused(t, binary.LittleEndian.AppendUint32([]byte(magic), version+1), codec.ErrNewer)
	refused(t, framed([]byte{100, 0}), codec.ErrNewer)
}

type damaged struct{ store.Store }

func (damaged) Export(func(*store.Batch) error) error { return store.ErrDamaged }

func TestTheWritersFailureReachesTheReader(t *testing.T) {
	var data bytes.Buffer
	if err := Write(&data, damaged{memory.New()}); !errors.Is(err, store.ErrDamaged) {
		t.Fatal(err)
	}
	if _, err := restore(data.Bytes()); !errors.Is(err, ErrAbandoned) || !strings.Contains(err.Error(), store.ErrDamaged.Error()) {
		t.Fatal(err)
	}
}

// framed returns a backup whose checksums are right, around any payload.
func framed(payload []byte) []byte {
	var data bytes.Buffer
	w := &writer{to: &data, buf: binary.LittleEndian.AppendUint32([]byte(magic), version)}
	for kind := byte(kindStart); kind <= kindEnd; kind++ {
		_ = w.frame(kind, func(buf []byte) []byte {
			if kind == kindBatch {
				return append(buf, payload...)
			}
			return buf
		})
	}
	return data.Bytes()
}

func FuzzReader(f *testing.F) {
	for w, i := storetest.NewWorkload(1, 8, 10), 0; i < 20; i++ {
		f.Add(codec.AppendWhole(nil, w.Next()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = restore(data)
		if s, err := restore(framed(data)); err == nil {
			if err := Write(io.Discard, s); err != nil && !errors.Is(err, store.ErrPartial) {
				t.Fatalf("what was restored cannot be backed up: %v", err)
			}
		}
	})
}
