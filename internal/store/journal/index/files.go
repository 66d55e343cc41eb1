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

const (
	smallFileBytes  = 128 << 10 // a file with less in use is merged into the next
	maxRewriteBytes = 4 << 20   // a flush takes on no further sparse file once it has this much to copy
)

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

// PackedBytes is the memory that a Flush would free.
func (x *Index) PackedBytes() int { return x.packedBytes }

// Flush writes the changed pages to a new file, with those of files that are mostly out of use, and syncs it.
// After an error the index is as usable as before.
func (x *Index) Flush() error {
	if err := x.catchUp(); err != nil {
		return err
	}
	used := map[uint32]int64{}
	for _, p := range x.pages() {
		x.pack(p)
		used[p.stored.file] += int64(p.stored.length)
	}
	sparse := x.sparseFiles(used)
	data := make([]byte, 0, x.packedBytes)
	moved := map[*page]extent{}
	for _, p := range x.pages() {
		content := p.packed
		if sparse[p.stored.file] {
			var err error
			if content, err = x.read(p.stored); isDamage(err) {
				delete(sparse, p.stored.file) // it stays where it is, for a reader to report and for repair
			} else if err != nil {
				return err
			}
		}
		if content != nil {
			moved[p] = extent{x.lastFile + 1, uint32(len(data)), uint32(len(content)), crc32.Checksum(content, castagnoli)}
			data = append(data, content...)
		}
	}
	if len(data) > 0 {
		if err := disk.WriteFile(x.fs, x.path(x.lastFile+1), data); err != nil {
			return err
		}
	}
	maps.DeleteFunc(x.files, func(file uint32, _ int64) bool { return used[file] == 0 || sparse[file] })
	if len(data) > 0 {
		x.lastFile++
		x.files[x.lastFile] = int64(len(data))
	}
	for p, e := range moved {
		p.packed, p.stored = nil, e
	}
	x.packedBytes = 0
	return nil
}

func (x *Index) sparseFiles(used map[uint32]int64) map[uint32]bool {
	sparse := map[uint32]bool{}
	var bytes int64
	for _, file := range x.Files() {
		if bytes < maxRewriteBytes && used[file] < max(x.files[file]/2, smallFileBytes) {
			sparse[file] = true
			bytes += used[file]
		}
	}
	return sparse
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
