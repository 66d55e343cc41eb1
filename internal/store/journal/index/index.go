// Package index keeps the journal's entries in sorted lists, of which only a bounded part is in memory.
//
// A list is a directory of pages, each of about 256 items. The directories are always in memory. A page is in
// one of three states:
//
//	decoded   recently used, and open to change
//	packed    changed, then pushed out of the cache: its bytes wait in memory for the next Flush
//	on disk   in an index file
//
// Only a Flush writes, and it writes one new file that is never changed. So an entry that comes and goes between
// two flushes never reaches the disk, and a crash cannot tear a page that a checkpoint refers to. An index file
// is nothing but pages, end to end; their places and checksums are in the directories, which the journal keeps
// in its checkpoint.
//
// An Index is not safe for concurrent use, even by readers. Only Flush.Write may run beside its other methods.
package index

import (
	"iter"
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
)

// ID names a list.
type ID struct {
	Tx    store.TxID // set while the entries are staged
	Queue store.QueueID
	Lane  store.Lane
}

// Timed is the lane of the list that holds a queue's entries in the order of their time, without their Place.
const Timed store.Lane = 1<<16 - 1

// Key orders items. Only the keys of a Timed list have a time.
type Key struct {
	At  message.Time
	Seq store.Seq
}

func (k Key) less(o Key) bool { return k.At < o.At || k.At == o.At && k.Seq < o.Seq }

// Place is where the log holds a message.
type Place struct {
	Segment, Offset, Length uint32
	Share                   uint32 // this entry's part of Length, if others hold the message too
}

// Item is an entry and the place of its message.
type Item struct {
	store.Entry
	Place
}

// Index is a set of lists.
type Index struct {
	fs    disk.FS
	dir   string
	lists map[ID]*list // none is empty

	recentID ID // spares the map lookup within a run of records for one lane
	recent   *list

	deferred    []timedChange
	cache       cache
	packedBytes int
	files       map[uint32]int64 // the size of each file that a page refers to
	lastFile    uint32
	buf         []byte
}

// New returns an empty index that keeps about cacheItems decoded, and numbers its files above lastFile.
func New(fs disk.FS, dir string, cacheItems int, lastFile uint32) *Index {
	x := &Index{fs: fs, dir: dir, lists: map[ID]*list{}, files: map[uint32]int64{}, lastFile: lastFile}
	x.cache.init(cacheItems)
	return x
}

// Snapshot returns an index with the items of now, except that its Timed lists may lag. It shares their bytes, so it
// takes little time and memory. It is for reading only, and needs the Files of now.
func (x *Index) Snapshot() *Index { return x.snapshot(func(_, _ *page) {}) }

// snapshot also calls copied for each page.
func (x *Index) snapshot(copied func(original, frozen *page)) *Index {
	const cachePages = 64
	frozen := New(x.fs, x.dir, cachePages*pageItems, x.lastFile)
	frozen.files = maps.Clone(x.files)
	for id, l := range x.lists {
		pages := make([]*page, len(l.pages))
		for i, p := range l.pages {
			x.pack(p)
			pages[i] = &page{
				first: p.first, last: p.last, count: p.count, oldest: p.oldest, newest: p.newest,
				packed: p.packed, stored: p.stored, edits: p.edits,
			}
			copied(p, pages[i])
		}
		frozen.lists[id] = &list{timed: l.timed, pages: pages, count: l.count, bytes: l.bytes}
	}
	return frozen
}

func (x *Index) list(id ID) *list {
	if x.recent == nil || x.recentID != id {
		x.recentID, x.recent = id, x.lists[id]
	}
	return x.recent
}

// Put adds an item, or replaces the one with its key and returns that.
func (x *Index) Put(id ID, it *Item) (old Item, replaced bool, err error) {
	l := x.list(id)
	if l == nil {
		l = &list{timed: id.Lane == Timed}
		x.lists[id] = l
	}
	k := l.key(it)
	n := l.pageOf(k)
	if n == len(l.pages) {
		return old, false, x.extend(l, it)
	}
	p := l.pages[n]
	if err := x.edit(p); err != nil {
		return old, false, err
	}
	i, found := l.search(p, k)
	if found {
		old, p.items[i] = p.items[i], *it
		l.uncount(&old)
	} else {
		p.items = slices.Insert(p.items, i, *it)
	}
	l.admit(p, it)
	if len(p.items) > maxPageItems {
		x.split(l, n)
	}
	x.cache.weigh(p)
	return old, found, nil
}

// Get returns the item with a key.
func (x *Index) Get(id ID, k Key) (it Item, found bool, err error) {
	l, n, i, err := x.find(id, k)
	if l == nil {
		return it, false, err
	}
	return l.pages[n].items[i], true, nil
}

// Remove takes out the item with a key, and returns it.
func (x *Index) Remove(id ID, k Key) (it Item, found bool, err error) {
	l, n, i, err := x.find(id, k)
	if l == nil {
		return it, false, err
	}
	p := l.pages[n]
	x.markChanged(p)
	it = p.items[i]
	p.items = without(p.items, i)
	l.uncount(&it)
	if len(p.items) > 0 {
		l.bound(p)
		return it, true, x.merge(l, n)
	}
	x.cache.remove(p)
	l.pages = without(l.pages, n)
	if len(l.pages) == 0 {
		delete(x.lists, id)
		x.recent = nil
	}
	return it, true, nil
}

// find returns the item's list, or nil, and its position in a decoded page.
func (x *Index) find(id ID, k Key) (l *list, n, i int, err error) {
	l = x.list(id)
	if l == nil {
		return nil, 0, 0, nil
	}
	n = l.pageOf(k)
	if n == len(l.pages) || k.less(l.pages[n].first) {
		return nil, 0, 0, nil
	}
	if err := x.use(l.pages[n]); err != nil {
		return nil, 0, 0, err
	}
	i, found := l.search(l.pages[n], k)
	if !found {
		return nil, 0, 0, nil
	}
	return l, n, i, nil
}

// Ascend calls visit for each item from the key on, until it returns false. visit must not use the index.
func (x *Index) Ascend(id ID, from Key, visit func(*Item) bool) error {
	if id.Lane == Timed {
		if err := x.applyDeferred(); err != nil {
			return err
		}
	}
	l := x.list(id)
	if l == nil {
		return nil
	}
	for _, p := range l.pages[l.pageOf(from):] {
		if err := x.use(p); err != nil {
			return err
		}
		for i, _ := l.search(p, from); i < len(p.items); i++ {
			if !visit(&p.items[i]) {
				return nil
			}
		}
	}
	return nil
}

// InSegment calls visit for each item whose message is in a segment. visit must not use the index.
func (x *Index) InSegment(segment uint32, visit func(ID, *Item)) error {
	for id, p := range x.pages() {
		if segment < p.oldest || segment > p.newest {
			continue
		}
		if err := x.use(p); err != nil {
			return err
		}
		for i := range p.items {
			if p.items[i].Segment == segment {
				visit(id, &p.items[i])
			}
		}
	}
	return nil
}

// Totals yields each list that is not Timed, in no order.
func (x *Index) Totals() iter.Seq2[ID, store.LaneTotal] {
	return func(yield func(ID, store.LaneTotal) bool) {
		for id, l := range x.lists {
			if !l.timed && !yield(id, store.LaneTotal{Queue: id.Queue, Lane: id.Lane, Count: l.count, Bytes: l.bytes}) {
				return
			}
		}
	}
}

func (x *Index) pages() iter.Seq2[ID, *page] {
	return func(yield func(ID, *page) bool) {
		for id, l := range x.lists {
			for _, p := range l.pages {
				if !yield(id, p) {
					return
				}
			}
		}
	}
}
