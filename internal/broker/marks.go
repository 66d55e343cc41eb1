package broker

import (
	"bytes"
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// maxProducers is how many producers' last sequences are remembered.
const maxProducers = 20_000

// window remembers the most recent marks of one kind: what each producer has sent, the last sequence of each run of a
// linked broker, or for one queue the duplicate keys, whose sequence is 1. A mark is stored in the batch of its message.
type window struct {
	queue *Queue // nil for the producers'

	mu     sync.Mutex
	marks  map[string]*list.Element
	order  list.List          // of *mark, the oldest first
	claims map[string]*branch // the keys of transactions that are prepared, or about to commit
}

type mark struct {
	key      string
	sequence uint64 // it covers all up to this one, unless it has a history
	history  *sendHistory
	stored   bool
	landing  *landing // of the batch that set it; nil if it was recovered
	index    int      // of its definition in that batch
}

// encode appends the stored value: a number, or for a history an object.
func (m *mark) encode(dst []byte) []byte {
	dst = append(dst, storedVersion)
	if m.history != nil {
		return m.history.appendJSON(dst)
	}
	return strconv.AppendUint(dst, m.sequence, 10)
}

// markKey bounds the memory that a key takes.
func markKey(key string) string {
	if len(key) < sha256.Size {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return string(sum[:])
}

func (w *window) scope() (id store.QueueID, size int) {
	if w.queue == nil {
		return 0, maxProducers
	}
	return w.queue.ID(), int(w.queue.Settings().DuplicateWindow)
}

func (w *window) definition(key string, value []byte) store.Definition {
	id, _ := w.scope()
	return store.Definition{Kind: kindMark, Key: string(binary.BigEndian.AppendUint64(nil, uint64(id))) + key, Value: value}
}

// covering returns the mark that a sequence repeats, or nil.
func (w *window) covering(key string, sequence uint64) *mark {
	if e := w.marks[key]; e != nil && e.Value.(*mark).sequence >= sequence {
		return e.Value.(*mark)
	}
	return nil
}

// claim keeps a key for a transaction, unless it is marked or another has it.
func (w *window) claim(key string, br *branch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.claims[key] != nil || w.covering(key, 1) != nil {
		return false
	}
	if w.claims == nil {
		w.claims = map[string]*branch{}
	}
	w.claims[key] = br
	return true
}

func (w *window) release(key string, br *branch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.claims[key] == br {
		delete(w.claims, key)
	}
}

// touch returns the mark for a key, which is then the newest.
func (w *window) touch(key string) *mark {
	if e := w.marks[key]; e != nil {
		w.order.MoveToBack(e)
		return e.Value.(*mark)
	}
	if w.marks == nil {
		w.marks = map[string]*list.Element{}
	}
	m := &mark{key: key}
	w.marks[key] = w.order.PushBack(m)
	return m
}

func (w *window) remember(b *batch, key string, sequence uint64, stored bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.set(b, markKey(key), sequence, stored)
}

func (w *window) set(b *batch, key string, sequence uint64, stored bool) {
	m := w.touch(key)
	m.sequence = max(m.sequence, sequence)
	if m.history != nil {
		m.history.Sequences = m.history.Sequences.Plus(store.Between(1, store.Seq(sequence)))
	}
	w.save(b, m, stored)
}

// save makes a mark that has changed part of a batch, and forgets the oldest ones if the window has too many.
func (w *window) save(b *batch, m *mark, stored bool) {
	if b.landing == nil {
		b.landing = &landing{}
	}
	if m.landing != b.landing {
		m.landing, m.index = b.landing, -1
	}
	m.stored = m.stored || stored
	if stored && m.index >= 0 {
		d := &b.writes[queue.Durable].Definitions[m.index]
		d.Value = m.encode(d.Value[:0])
	} else if stored {
		b.define(w.definition(m.key, m.encode(nil)))
		m.index = len(b.writes[queue.Durable].Definitions) - 1
	}
	for _, size := w.scope(); w.order.Len() > size; {
		oldest := w.order.Remove(w.order.Front()).(*mark)
		delete(w.marks, oldest.key)
		if oldest.stored {
			b.define(w.definition(oldest.key, nil))
		}
	}
}

// clear forgets every mark, and returns the records that delete them.
func (w *window) clear() (deletes []store.Definition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, e := range w.marks {
		if e.Value.(*mark).stored {
			deletes = append(deletes, w.definition(key, nil))
		}
	}
	w.marks = nil
	w.order.Init()
	return deletes
}

// repeats says whether a send repeats an earlier one. If so, its answer will wait until that one is durable.
func (c *Conn) repeats(w *window, key string, sequence uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return c.follows(w.covering(markKey(key), sequence))
}

func (c *Conn) follows(original *mark) bool {
	if original != nil && original.landing != nil {
		c.answerAfter(original.landing)
	}
	return original != nil
}

// duplicateKey returns the key by which a queue knows a message for a duplicate, or "". The scheduler and a link's queue know
// none: their messages are for many queues, each of which judges its own when they get there.
func (q *Queue) duplicateKey(m *message.Message) string {
	if q.internal() {
		return ""
	}
	if name := q.Settings().DuplicateKeyFor(q.vhost.broker.conventionOf(m)); name != "" {
		if value, ok := q.vhost.broker.shared.Codecs.Property(m, name); ok && value != nil {
			return fmt.Sprint(value)
		}
	}
	return ""
}

// admission is how a queue is to take a message.
type admission struct {
	attempts store.Attempts
	force    bool // its limit does not refuse it
	fresh    bool // no queue has had it before, so its duplicate key judges it
}

// admitOnce admits a message to a queue, unless it is fresh and repeats a duplicate key. Then it returns the landing of
// the original, if that may not be durable yet. One that is not fresh repeats nothing, though its key is remembered.
func (b *batch) admitOnce(q *Queue, m *message.Message, how admission) (original *landing, err error) {
	key := q.duplicateKey(m)
	if key == "" {
		return nil, b.admit(q, m, how.attempts, how.force)
	}
	key = markKey(key)
	q.keys.mu.Lock()
	defer q.keys.mu.Unlock()
	if earlier := q.keys.covering(key, 1); earlier != nil && how.fresh {
		q.Drop(m, queue.FateDuplicate)
		return earlier.landing, nil
	}
	if err := b.admit(q, m, how.attempts, how.force); err != nil {
		return nil, err
	}
	q.keys.set(b, key, 1, q.Keeps(m))
	return nil, nil
}

// storedMark is a mark as a store returns it.
type storedMark struct {
	definitionKey string
	queue         store.QueueID
	key           string
	sequence      uint64
	history       *sendHistory
}

func decodeMark(d store.Definition) (m storedMark, err error) {
	const idBytes = 8
	if len(d.Key) < idBytes {
		return m, errNewer
	}
	m = storedMark{definitionKey: d.Key, queue: store.QueueID(binary.BigEndian.Uint64([]byte(d.Key))), key: d.Key[idBytes:]}
	if bytes.HasSuffix(d.Value, []byte("}")) {
		m.history, err = decode[*sendHistory](d.Value)
	} else {
		m.sequence, err = decode[uint64](d.Value)
	}
	return m, err
}

func (b *Broker) restoreMarks(marks []storedMark, queues map[store.QueueID]*Queue) {
	var orphans []store.Definition
	for _, stored := range marks {
		w := b.windowOf(stored.queue, queues)
		if w == nil {
			orphans = append(orphans, store.Definition{Kind: kindMark, Key: stored.definitionKey})
			continue
		}
		m := w.touch(stored.key)
		m.sequence, m.history, m.stored = stored.sequence, stored.history, true
	}
	b.store().Append(&store.Batch{Definitions: orphans})
}

// windowOf returns the window with a scope, or nil if its queue is gone.
func (b *Broker) windowOf(id store.QueueID, queues map[store.QueueID]*Queue) *window {
	if id == 0 {
		return &b.producers
	}
	if q := queues[id]; q != nil {
		return &q.keys
	}
	return nil
}
