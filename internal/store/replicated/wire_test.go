package replicated

import (
	"bytes"
	"reflect"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// FuzzWire reads bytes as a connection between nodes does, down to the batches of each entry.
func FuzzWire(f *testing.F) {
	workload := storetest.NewWorkload(1, 20, 5)
	for range 10 {
		entry := &pb.Entry{Data: appendBatch(appendBatch(nil, workload.Next()), workload.Next())}
		f.Add(envelope{Message: &pb.Message{Entries: []*pb.Entry{entry}}, commit: 7}.append(nil))
	}
	f.Add([]byte("\x00\x00\x00\x0d{\"version\":1}"))
	f.Add([]byte("\x3f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = readJSON(bytes.NewReader(data), &hello{})
		frame, err := readFrame(bytes.NewReader(data), nil, maxEnvelopeBytes)
		if err != nil {
			return
		}
		e, err := decodeEnvelope(frame)
		if err != nil {
			return
		}
		for _, entry := range e.Entries {
			batches, _, _ := decodeEntry(entry)
			var again []byte
			for _, b := range batches {
				again = appendBatch(again, b)
			}
			if decoded, err := decodeBatches(again); err != nil || len(decoded) != len(batches) {
				t.Fatalf("%d batches came back as %d: %v", len(batches), len(decoded), err)
			} else if len(batches) > 0 && !reflect.DeepEqual(decoded[0].Updates, batches[0].Updates) {
				t.Fatalf("%+v came back as %+v", batches[0], decoded[0])
			}
		}
	})
}
