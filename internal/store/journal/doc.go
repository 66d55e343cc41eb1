// Package journal is the default store: one log for all queues, in a directory of its own.
//
// # Model
//
// Each batch is appended to the log as a frame, and applied to the state: the definitions, the open
// transactions, and a paged index that says where in the log each entry's message is. A checkpoint saves the
// state as of one position of the log, so a restart replays only what follows it. A segment of the log in which
// no entry has its message is reused after the next checkpoint; a sparse one has its survivors enqueued again,
// in place of themselves, and then is such a segment.
//
// # Concurrency
//
// A batch passes three stages, which work at the same time:
//
//	Append -> intake -> writer -> syncer -> Done
//	                      |
//	                      +-----> backlog -> state
//
// The writer (writer.go) frames the batches that have arrived and writes them. The syncer (syncer.go) syncs all that
// is written and calls Done, in order; a large next write goes out meanwhile. Two goroutines take turns at these
// two roles, and neither reads the disk or locks the state. Written batches wait in the backlog (backlog.go) until a
// third goroutine, the applier, applies them. Whoever reads the state applies the backlog first, and so sees every
// batch that is confirmed. A fourth goroutine, upkeep (upkeep.go), takes checkpoints, compacts, and keeps spare files
// ready. Journal.run starts the four and waits for them; the first error stops them all.
//
// The writer waits for the others only to keep a bound: when the backlog holds 16 MiB, when the log since the last
// checkpoint is twice as long as it should be, and when the disk is full.
//
// The locks, in order:
//
//	Journal.reading                   shared by those who read messages; upkeep waits for them before it retires segments
//	state.mu                          the state, for reads too; held while an index page is read, so never by the writer
//	space.mu, backlog.mu, syncer.mu   one at a time, and never over I/O
//	intake.mu                         the waiting batches and the reserved room; never held over I/O
//
// # Format
//
// Fixed-size numbers are little-endian, and checksums are CRC-32C. Package codec has the rest.
//
//	segment    = "PABALLOG" | version:4 | checksum:4 | id:4 | end of the previous segment:4 | salt:8 | frame...
//	frame      = seed:8 | payload bytes:4 | record bytes:4 | synced:4 | checksum:4 | payload... | records
//	payload    = checksum:4 | message
//	records    = number of payloads | the length of each | batch
//	checkpoint = "PABALCKP" | version:4 | checksum:4 | field...
//
// The seed is a hash of the store's random salt and the segment's id. Every checksum in the segment starts from it
// and from the offset, so neither what a reused file held before nor a message's body can pass for a
// frame. A frame's checksum covers its header and its records; each payload has its own, so it can be verified
// alone, and damage to it costs only that message.
//
// Synced is how far the segment was durable when the frame was written. A flaw below the highest such offset is
// damage. One above it is a torn tail: a write that the crash interrupted, and that nobody was told of. When the
// batches stop, an empty frame, the sync marker, says that the last of them are durable.
package journal
