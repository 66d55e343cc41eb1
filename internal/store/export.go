package store

import "slices"

// What an exported record counts for besides its variable parts, and how much of them makes a batch.
const (
	recordBytes = 64
	exportBytes = 1 << 20
)

// Exporter gathers what a store exports into bounded batches. Its first error sticks, and every method returns it.
type Exporter struct {
	Emit func(*Batch) error

	batch *Batch
	bytes int
	err   error
}

// room returns a batch of a transaction, or of none, that takes so many more bytes.
func (x *Exporter) room(stage TxID, bytes int) *Batch {
	if x.batch != nil && (x.batch.Stage != stage || x.bytes+bytes > exportBytes) {
		_ = x.Flush() // the error sticks
	}
	if x.batch == nil {
		x.batch = &Batch{Stage: stage}
	}
	x.bytes += bytes
	return x.batch
}

// Records exports the Definitions, Settles and Prepare of a batch of any size, under its Stage.
func (x *Exporter) Records(all *Batch) error {
	const seqBytes = 8
	for _, d := range all.Definitions {
		b := x.room(all.Stage, recordBytes+len(d.Key)+len(d.Value))
		b.Definitions = append(b.Definitions, d)
	}
	for _, s := range all.Settles {
		for seqs := range slices.Chunk(s.Seqs, exportBytes/seqBytes) {
			b := x.room(all.Stage, recordBytes+seqBytes*len(seqs))
			b.Settles = append(b.Settles, Settle{s.Queue, s.Lane, seqs})
		}
	}
	if all.Prepare != nil {
		x.room(all.Stage, recordBytes).Prepare = all.Prepare
	}
	return x.err
}

// Enqueue exports a message with its entries.
func (x *Exporter) Enqueue(stage TxID, e Enqueue) error {
	b := x.room(stage, e.bytes())
	b.Enqueues = append(b.Enqueues, e)
	return x.err
}

// Flush emits what has been gathered.
func (x *Exporter) Flush() error {
	if x.batch != nil && x.err == nil {
		x.err = x.Emit(x.batch)
	}
	x.batch, x.bytes = nil, 0
	return x.err
}

func (e *Enqueue) bytes() int { return e.Message.Size() + recordBytes + recordBytes/2*len(e.Entries) }
