package index

import (
	"hash/crc32"
	"maps"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

const (
	smallFileBytes  = 128 << 10 // a file with less in use is merged into the next
	maxRewriteBytes = 4 << 20   // a flush takes on no further sparse file once it has this much to copy
)

// Flush saves an index as it was at one moment, while the index goes on changing. It has three steps: BeginFlush,
// Write and EndFlush. Only Write waits for the disk to write, and it does not use the index. One Flush runs at a time.
type Flush struct {
	frozen *Index
	pages  []flushedPage
}

type flushedPage struct{ original, frozen *page }

// PackedBytes is the memory that a Flush would free.
func (x *Index) PackedBytes() int { return x.packedBytes }

// BeginFlush fixes the moment.
func (x *Index) BeginFlush() (*Flush, error) {
	if err := x.applyDeferred(); err != nil {
		return nil, err
	}
	f := &Flush{}
	f.frozen = x.snapshot(func(original, frozen *page) { f.pages = append(f.pages, flushedPage{original, frozen}) })
	return f, nil
}

// Write writes the changed pages to a new file, with those of files that are mostly out of use, and syncs it. After
// an error the Flush is abandoned, and the index is as usable as before.
func (f *Flush) Write() error {
	x := f.frozen
	used := map[uint32]int64{}
	for _, p := range x.pages() {
		used[p.stored.file] += int64(p.stored.length)
	}
	sparse := x.sparseFiles(used)
	var data []byte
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
			p.stored = extent{x.lastFile + 1, uint32(len(data)), uint32(len(content)), crc32.Checksum(content, castagnoli)}
			data = append(data, content...)
		}
	}
	maps.DeleteFunc(x.files, func(file uint32, _ int64) bool { return used[file] == 0 || sparse[file] })
	if len(data) == 0 {
		return nil
	}
	x.lastFile++
	x.files[x.lastFile] = int64(len(data))
	return disk.WriteFile(x.fs, x.path(x.lastFile), data)
}

// EndFlush points the pages at what Write has written, and frees their packed bytes. A page that has changed
// meanwhile refers to no file, and waits for the next Flush.
func (x *Index) EndFlush(f *Flush) {
	for _, p := range f.pages {
		if p.original.edits == p.frozen.edits {
			x.packedBytes -= len(p.original.packed)
			p.original.packed, p.original.stored = nil, p.frozen.stored
		}
	}
	x.files, x.lastFile = f.frozen.files, f.frozen.lastFile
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
