package codec

import (
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// The fields of a batch with its messages. The numbers are stored, so they never change.
const (
	tagRecords = 2
	tagMessage = 4 // one for each enqueue, after the records
)

// AppendWhole appends a batch with its messages.
func AppendWhole(buf []byte, b *store.Batch) []byte {
	buf, start := BeginField(buf, tagRecords)
	buf = EndField(AppendBatch(buf, b), start)
	for i := range b.Enqueues {
		buf, start = BeginField(buf, tagMessage)
		buf = EndField(AppendMessage(buf, b.Enqueues[i].Message), start)
	}
	return buf
}

// DecodeWhole reads what AppendWhole wrote. The messages' Properties and Body are parts of data.
func DecodeWhole(data []byte) (*store.Batch, error) {
	d := NewDecoder(data)
	var b *store.Batch
	var last *message.Message
	n := 0
	d.Fields(func(tag uint64) bool {
		switch {
		case tag == tagRecords && b == nil:
			b = d.Batch()
		case tag == tagMessage && b != nil && n < len(b.Enqueues):
			var err error
			last, err = DecodeMessage(d.in.Buf, last)
			b.Enqueues[n].Message, d.in.Buf = last, nil
			d.Fail(err)
			n++
		case tag == tagRecords || tag == tagMessage:
			d.Fail(ErrMalformed)
		default:
			return false
		}
		return true
	})
	if b == nil || n < len(b.Enqueues) {
		d.Fail(ErrMalformed)
	}
	if d.in.Err != nil {
		return nil, d.in.Err
	}
	return b, nil
}
