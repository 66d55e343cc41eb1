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
// One goroutine, the writer, makes every change to the files and the state. It takes all the batches that have
// arrived, writes them, applies them, syncs, and calls their Done; between two such groups it does one bounded
// step of upkeep. Readers run in their callers' goroutines. The locks, in order:
//
//	Journal.reading   shared by those who read messages; the writer takes it to retire segments
//	state.mu          the state, for reads too, because they move index pages
//	intake.mu         the waiting batches and the reserved room; never held over I/O
//
// # Format
//
// Fixed-size numbers are little-endian, and checksums are CRC-32C. Package codec has the rest.
//
//	segment    = "PABALLOG" | version:4 | checksum:4 | id:4 | end of the previous segment:4 | salt:8 | frame...
//	frame      = mark:8 | payload bytes:4 | record bytes:4 | synced:4 | checksum:4 | payload... | records
//	payload    = checksum:4 | message
//	records    = number of payloads | the length of each | batch
//	checkpoint = "PABALCKP" | version:4 | checksum:4 | field...
//
// The mark is a hash of the store's random salt and the segment's id. It seeds every checksum in the segment,
// together with the offset, so neither what a reused file held before nor a message's body can pass for a
// frame. A frame's checksum covers its header and its records; each payload has its own, so it can be verified
// alone, and damage to it costs only that message.
//
// Synced is how far the segment was durable when the frame was written. A flaw below the highest such offset is
// damage. One above it is a torn tail: a write that the crash interrupted, and that nobody was told of.
package journal
