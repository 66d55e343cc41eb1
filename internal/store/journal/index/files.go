package index

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

// FilePrefix starts the name of an index file. Its number follows.
const FilePrefix = "index-"

func (x *Index) path(file uint32) string {
	return filepath.Join(x.dir, fmt.Sprintf("%s%010d", FilePrefix, file))
}

func (x *Index) damage(e extent, problem string) error {
	return &disk.Damage{File: x.path(e.file), Offset: int64(e.offset), Bytes: int64(e.length), Problem: problem}
}

// read returns the verified bytes of a page, which last until the index is next used.
func (x *Index) read(e extent) ([]byte, error) {
	x.buf = slices.Grow(x.buf[:0], int(e.length))[:e.length]
	switch err := disk.ReadAt(x.fs, x.path(e.file), x.buf, int64(e.offset)); {
	case disk.IsMissing(err):
		return nil, x.damage(e, "an index page is missing")
	case err != nil:
		return nil, err
	case crc32.Checksum(x.buf, castagnoli) != e.checksum:
		return nil, x.damage(e, "an index page fails its checksum")
	}
	return x.buf, nil
}

func isDamage(err error) bool {
	_, is := errors.AsType[*disk.Damage](err)
	return is
}

// Files returns the numbers of the files that were in use at the last Flush, in order.
func (x *Index) Files() []uint32 { return slices.Sorted(maps.Keys(x.files)) }

// Gap is a page that cannot be read.
type Gap struct {
	ID          ID
	First, Last Key
	Count       int64
	Damage      *disk.Damage
}

// Salvage calls visit for every item that can be read, and returns the pages that cannot. visit must not use
// the index.
func (x *Index) Salvage(visit func(ID, *Item)) (gaps []Gap, err error) {
	for id, p := range x.pages() {
		err := x.use(p)
		if damage, is := errors.AsType[*disk.Damage](err); is {
			gaps = append(gaps, Gap{id, p.first, p.last, int64(p.count), damage})
		} else if err != nil {
			return nil, err
		}
		for i := range p.items {
			visit(id, &p.items[i])
		}
	}
	return gaps, nil
}
