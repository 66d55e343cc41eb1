package replicated

import (
	"encoding/json"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/journal"
)

// An entry's data is a list of fields, and so is what a node notes of its position. The numbers are stored, so
// they never change.
const (
	tagBatch    = 2
	tagPosition = 2
)

// appendBatch adds a batch to an entry's data.
func appendBatch(data []byte, b *store.Batch) []byte {
	data, start := codec.BeginField(data, tagBatch)
	return codec.EndField(codec.AppendWhole(data, b), start)
}

func decodeBatches(data []byte) (batches []*store.Batch, err error) {
	d := codec.NewDecoder(data)
	for d.More() {
		switch tag, value := d.Uint(), d.Bytes(); {
		case tag == tagBatch:
			b, err := codec.DecodeWhole(value)
			d.Fail(err)
			batches = append(batches, b)
		case tag%2 == 0:
			d.Fail(codec.ErrNewer)
		}
	}
	return batches, d.Err()
}

// decodeEntry returns what an entry does to the journal, and the change of membership if it is one.
func decodeEntry(e *pb.Entry) (batches []*store.Batch, change *pb.ConfChange, err error) {
	if e.GetType() == pb.EntryNormal {
		batches, err = decodeBatches(e.Data)
	} else {
		change = &pb.ConfChange{}
		err = proto.Unmarshal(e.Data, change)
		batches = []*store.Batch{{Definitions: []store.Definition{membershipDefinition(change.Context)}}}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read entry %d of the Raft log: %w", e.GetIndex(), err)
	}
	return batches, change, nil
}

// The keys of a node's own definitions.
const (
	positionKey   = "position"
	membershipKey = "membership"
)

func membershipDefinition(encoded []byte) store.Definition {
	return store.Definition{Kind: journal.ReplicaKind, Key: membershipKey, Value: encoded}
}

func decodeMembership(data []byte) (membership, error) {
	var m membership
	err := json.Unmarshal(data, &m)
	return m, err
}

func isOwn(d store.Definition) bool { return d.Kind == journal.ReplicaKind }
