package index

import (
	"encoding/binary"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
)

// AppendDirectory appends the description of every file, list and page. It must follow Write.
func (f *Flush) AppendDirectory(buf []byte) []byte {
	x := f.frozen
	buf = codec.AppendUints(buf, uint64(len(x.files)))
	for file, size := range x.files {
		buf = codec.AppendUints(buf, uint64(file), uint64(size))
	}
	for id, l := range x.lists {
		buf = codec.AppendUints(buf, uint64(id.Tx), uint64(id.Queue), uint64(id.Lane), uint64(l.bytes), uint64(len(l.pages)))
		var previous Key
		for _, p := range l.pages {
			buf = appendKey(appendKey(buf, p.first, previous), p.last, p.first)
			buf = codec.AppendUints(buf, uint64(p.count), uint64(p.oldest), uint64(p.newest-p.oldest))
			e := p.stored
			buf = codec.AppendUints(buf, uint64(e.file), uint64(e.offset), uint64(e.length), uint64(e.checksum))
			previous = p.last
		}
	}
	return buf
}

// ReadDirectory fills an empty index from what AppendDirectory wrote. It reads no page.
func (x *Index) ReadDirectory(d *codec.Decoder) {
	number := func() uint32 { return uint32(d.Uint()) }
	for range d.Count() {
		file := number()
		x.files[file], x.lastFile = int64(d.Uint()), max(x.lastFile, file)
	}
	for d.More() {
		id := ID{store.TxID(d.Uint()), store.QueueID(d.Uint()), store.Lane(d.Uint())}
		l := &list{timed: id.Lane == Timed, bytes: int64(d.Uint()), pages: make([]*page, d.Count())}
		var previous Key
		for i := range l.pages {
			p := &page{first: readKey(d, previous)}
			p.last, p.count, p.oldest = readKey(d, p.first), number(), number()
			p.newest = p.oldest + number()
			p.stored = extent{number(), number(), number(), number()}
			if p.count == 0 || p.count > maxPageItems || int64(p.stored.length) > x.files[p.stored.file] {
				d.Fail(codec.ErrMalformed)
				return
			}
			l.pages[i], previous = p, p.last
			l.count += int64(p.count)
		}
		x.lists[id] = l
	}
}

func appendKey(buf []byte, k, previous Key) []byte {
	return binary.AppendVarint(binary.AppendVarint(buf, int64(k.At-previous.At)), int64(k.Seq-previous.Seq))
}

func readKey(d *codec.Decoder, previous Key) Key {
	return Key{previous.At + message.Time(d.Int()), previous.Seq + store.Seq(d.Int())}
}
