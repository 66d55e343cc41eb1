package index

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/pabal-mq/pabal/internal/store/codec"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// page describes a run of items. At least one of items, packed and stored holds them, and those that are set
// agree.
type page struct {
	first, last    Key
	count          uint32
	oldest, newest uint32 // no item's segment is outside these

	items  []Item
	packed []byte
	stored extent
	edits  uint64 // tells a Flush whether the page has changed since it began

	weight       int // what the cache has counted for it
	older, newer *page
}

// extent is a part of an index file. The zero extent is none.
type extent struct{ file, offset, length, checksum uint32 }

// cache is a ring of the decoded pages, in the order of their use.
type cache struct {
	ring          page // its older is the newest page, and its newer the oldest
	weight, limit int
	unused        []Item // the memory of the last page that was pushed out
}

func (c *cache) init(limit int) { c.ring.older, c.ring.newer, c.limit = &c.ring, &c.ring, limit }

func (c *cache) push(p *page) {
	p.older, p.newer = c.ring.older, &c.ring
	p.older.newer, c.ring.older = p, p
	c.weigh(p)
}

func (c *cache) remove(p *page) {
	if p.newer != nil {
		p.older.newer, p.newer.older = p.newer, p.older
		c.weight -= p.weight
		p.older, p.newer, p.weight = nil, nil, 0
	}
}

// weigh counts the memory of a page that may have grown. Taking items off its front frees none.
func (c *cache) weigh(p *page) {
	if growth := cap(p.items) - p.weight; growth > 0 {
		c.weight += growth
		p.weight += growth
	}
}

// add puts a decoded page in the cache, and makes room for it. The page that was used before it stays too.
func (x *Index) add(p *page) {
	c := &x.cache
	for c.weight > c.limit && c.ring.newer != c.ring.older {
		victim := c.ring.newer
		x.pack(victim)
		c.remove(victim)
		c.unused, victim.items = victim.items, nil
	}
	c.push(p)
}

// use makes a page decoded.
func (x *Index) use(p *page) error {
	if x.cache.ring.older == p {
		return nil
	}
	if p.items != nil {
		x.cache.remove(p)
	} else if err := x.decode(p); err != nil {
		return err
	}
	x.add(p)
	return nil
}

// edit prepares a page for a change to its items.
func (x *Index) edit(p *page) error {
	err := x.use(p)
	if err == nil {
		x.markChanged(p)
	}
	return err
}

// markChanged forgets the copies of a page whose items change.
func (x *Index) markChanged(p *page) {
	x.packedBytes -= len(p.packed)
	p.packed, p.stored = nil, extent{}
	p.edits++
}

// pack encodes a decoded page, unless its bytes exist already. Each item is stored as its difference from the
// one before, which takes six bytes in a plain queue.
func (x *Index) pack(p *page) {
	if p.packed != nil || p.stored.file != 0 {
		return
	}
	buf, previous := x.buf[:0], &Item{}
	p.oldest, p.newest = p.items[0].Segment, p.items[0].Segment
	for i := range p.items {
		it := &p.items[i]
		buf = codec.AppendEntry(buf, &it.Entry, &previous.Entry)
		buf = binary.AppendVarint(buf, int64(int32(it.Segment-previous.Segment)))
		buf = binary.AppendVarint(buf, int64(int32(it.Offset-previous.Offset-previous.Length)))
		buf = binary.AppendVarint(buf, int64(int32(it.Length-previous.Length)))
		buf = binary.AppendUvarint(buf, uint64(it.Length-it.Share))
		p.oldest, p.newest = min(p.oldest, it.Segment), max(p.newest, it.Segment)
		previous = it
	}
	x.buf, p.packed = buf, slices.Clone(buf)
	x.packedBytes += len(buf)
}

func (x *Index) decode(p *page) (err error) {
	data := p.packed
	if data == nil {
		if data, err = x.read(p.stored); err != nil {
			return err
		}
	}
	items := slices.Grow(x.cache.unused[:0], int(p.count))
	x.cache.unused = nil
	d := codec.NewDecoder(data)
	var it Item
	for range p.count {
		d.NextEntry(&it.Entry)
		it.Segment += uint32(d.Int())
		it.Offset += it.Length + uint32(d.Int())
		it.Length += uint32(d.Int())
		it.Share = it.Length - uint32(d.Uint())
		items = append(items, it)
	}
	if d.Err() != nil {
		return x.damage(p.stored, "an index page is malformed")
	}
	p.items = items
	return nil
}
