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
	chunks []chunk
	count  int64
	bytes  int64
}

type chunk struct {
	items  []item
	shared bool // with a clone, so the items are copied before they change
}

// own returns a chunk whose items may be changed.
func (o *ordered) own(c int) *chunk {
	if o.chunks[c].shared {
		o.chunks[c] = chunk{items: slices.Clone(o.chunks[c].items)}
	}
	return &o.chunks[c]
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
		items := o.chunks[c].items
		return !o.key(&items[len(items)-1].Entry).less(k)
	})
	if c == len(o.chunks) {
		return c, 0, false
	}
	items := o.chunks[c].items
	i = sort.Search(len(items), func(i int) bool { return !o.key(&items[i].Entry).less(k) })
	return c, i, o.key(&items[i].Entry) == k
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
	return &o.chunks[c].items[i]
}

// update replaces the attempts of an item that exists.
func (o *ordered) update(k key, attempts store.Attempts) {
	c, i, _ := o.search(k)
	o.own(c).items[i].Attempts = attempts
}

// insert adds an item whose key is new.
func (o *ordered) insert(it item) {
	o.count++
	o.bytes += int64(it.Size)
	c, i, _ := o.search(o.key(&it.Entry))
	if c == len(o.chunks) {
		if c == 0 || len(o.chunks[c-1].items) >= chunkItems {
			o.chunks = append(o.chunks, chunk{items: []item{it}})
			return
		}
		c, i = c-1, len(o.chunks[c-1].items)
	}
	items := slices.Insert(o.own(c).items, i, it)
	if half := len(items) / 2; len(items) > chunkItems {
		o.chunks = slices.Insert(o.chunks, c+1, chunk{items: slices.Clone(items[half:])})
		items = slices.Delete(items, half, len(items))
	}
	o.chunks[c].items = items
}

func (o *ordered) remove(k key) (it item, found bool) {
	c, i, found := o.search(k)
	if !found {
		return it, false
	}
	from := o.own(c)
	it = from.items[i]
	o.count--
	o.bytes -= int64(it.Size)
	from.items = without(from.items, i)
	if len(from.items) == 0 {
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
			for ; i < len(o.chunks[c].items); i++ {
				if !yield(&o.chunks[c].items[i]) {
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
	for i := range o.chunks {
		o.chunks[i].shared = true
	}
	c := *o
	c.chunks = slices.Clone(o.chunks)
	return &c
}
