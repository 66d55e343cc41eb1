package journal

import (
	"encoding/hex"
	"testing"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// frameOf returns a sound frame with any records, and no payloads.
func frameOf(s seed, offset uint32, records []byte) []byte {
	header := le.AppendUint64(make([]byte, 0, frameHeaderBytes), uint64(s))[:frameHeaderBytes]
	le.PutUint32(header[12:], uint32(len(records)))
	le.PutUint32(header[20:], s.frameChecksum(offset, header, records))
	return append(header, records...)
}

// Journals that exist hold these bytes. If this fails, the format needs a new version.
func TestFormatOneIsUnchanged(t *testing.T) {
	f := framer{seed: salt(1).seed(2), base: segmentHeaderBytes, synced: segmentHeaderBytes}
	f.add(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(7, 3, 1)}, Settles: settle(1, 5, 6).Settles})
	const want = "504142414c4c4f47" + "01000000" + "e4ded5e1" + "02000000" + "64000000" + "0100000000000000" + // segment header
		"67ec8e65a18debbe" + "1a000000" + "11000000" + "20000000" + "673b6757" + // frame header
		"36885ef4" + "0780d095ffbc31010100066f726465727300033c373e" + // payload
		"011a" + "06060101020e0203" + "0a050100020a02" // records
	if got := hex.EncodeToString(append(segmentHeader{2, 100, 1}.encode(), f.buf...)); got != want {
		t.Fatalf("a segment is\n%s, want\n%s", got, want)
	}
}

// FuzzFrame gives the records a sound checksum, so that they reach the decoder and the state.
func FuzzFrame(f *testing.F) {
	workload := storetest.NewWorkload(1, 0, 5)
	for range 20 {
		b := workload.Next()
		b.Enqueues = nil
		var framer framer
		framer.add(b)
		f.Add(framer.buf[frameHeaderBytes:])
	}
	o := small(simulated.New())
	f.Fuzz(func(t *testing.T, records []byte) {
		if frame, err := decodeFrame(frameOf(1, 0, records), 1, 1, 0); err == nil {
			check(t, newState(&o, 0).apply(frame.batch, 1, frame.places))
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	o, workload := small(simulated.New()), storetest.NewWorkload(1, 10, 20)
	j := open(f, o)
	for range 30 {
		j.Append(workload.Next())
	}
	check(f, j.Close())
	data, err := disk.ReadFile(o.FS, o.path(checkpointNames[0]))
	check(f, err)
	f.Add(data[envelopeBytes:])
	f.Fuzz(func(t *testing.T, body []byte) {
		s := newState(&o, 0)
		if _, err := decodeCheckpoint(seal(append(make([]byte, envelopeBytes), body...), checkpointMagic), s); err == nil {
			_, err = s.index.Salvage(func(index.ID, *index.Item) {})
			check(t, err)
		}
	})
}
