package memory

import (
	"iter"
	"slices"
	"sort"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// chunkItems bounds the items that an insertion or a removal has to move.
const chunkItems = 256

// key orders items. A lane's keys have no time.
type key struct {
	at  message.Time
	seq store.Seq
}

func (k key) less(o key) bool { return k.at < o.at || k.at == o.at && k.seq < o.seq }

type item struct {
	store.Entry
	message *message.Message
}

// ordered is a sorted set of items, in chunks that are never empty.
type ordered struct {
	timed  bool // sorted by (At, Seq), not by Seq
	chunks [][]item
	count  int64
	bytes  int64
}

func (o *ordered) key(e *store.Entry) key {
	if o.timed {
		return key{e.At, e.Seq}
	}
	return key{seq: e.Seq}
}

// search returns the place of the first item that is not below k. Past the end, c is the number of chunks.
func (o *ordered) search(k key) (c, i int, found bool) {
	c = sort.Search(len(o.chunks), func(c int) bool {
		return !o.key(&o.chunks[c][len(o.chunks[c])-1].Entry).less(k)
	})
	if c == len(o.chunks) {
		return c, 0, false
	}
	chunk := o.chunks[c]
	i = sort.Search(len(chunk), func(i int) bool { return !o.key(&chunk[i].Entry).less(k) })
	return c, i, o.key(&chunk[i].Entry) == k
}

// find returns the item with the key k, or nil. A nil set is empty.
func (o *ordered) find(k key) *item {
	if o == nil {
		return nil
	}
	c, i, found := o.search(k)
	if !found {
		return nil
	}
	return &o.chunks[c][i]
}

// insert adds an item whose key is new.
func (o *ordered) insert(it item) {
	o.count++
	o.bytes += int64(it.Size)
	c, i, _ := o.search(o.key(&it.Entry))
	if c == len(o.chunks) {
		if c == 0 || len(o.chunks[c-1]) >= chunkItems {
			o.chunks = append(o.chunks, []item{it})
		} else {
			o.chunks[c-1] = append(o.chunks[c-1], it)
		}
		return
	}
	chunk := slices.Insert(o.chunks[c], i, it)
	if half := len(chunk) / 2; len(chunk) > chunkItems {
		o.chunks = slices.Insert(o.chunks, c+1, slices.Clone(chunk[half:]))
		chunk = slices.Delete(chunk, half, len(chunk))
	}
	o.chunks[c] = chunk
}

func (o *ordered) remove(k key) (it item, found bool) {
	c, i, found := o.search(k)
	if !found {
		return it, false
	}
	it = o.chunks[c][i]
	o.count--
	o.bytes -= int64(it.Size)
	if o.chunks[c] = without(o.chunks[c], i); len(o.chunks[c]) == 0 {
		o.chunks = without(o.chunks, c)
	}
	return it, true
}

// without removes s[i], in constant time if it is the first.
func without[T any](s []T, i int) []T {
	if i > 0 {
		return slices.Delete(s, i, i+1)
	}
	clear(s[:1])
	return s[1:]
}

// from yields the items that are not below k. A nil set is empty.
func (o *ordered) from(k key) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		if o == nil {
			return
		}
		for c, i, _ := o.search(k); c < len(o.chunks); c, i = c+1, 0 {
			for ; i < len(o.chunks[c]); i++ {
				if !yield(&o.chunks[c][i]) {
					return
				}
			}
		}
	}
}

// after returns up to limit entries above k.
func (o *ordered) after(k key, limit int) []store.Entry {
	var entries []store.Entry
	for it := range o.from(k) {
		if len(entries) >= limit {
			break
		}
		if o.key(&it.Entry) != k {
			entries = append(entries, it.Entry)
		}
	}
	return entries
}

func (o *ordered) clone() *ordered {
	c := *o
	c.chunks = make([][]item, len(o.chunks))
	for i, chunk := range o.chunks {
		c.chunks[i] = slices.Clone(chunk)
	}
	return &c
}
