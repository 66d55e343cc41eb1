package simulated

import (
	"io"
	"slices"

	"github.com/pabal-mq/pabal/internal/store/disk"
)

const sectorBytes = 512

type inode struct {
	data     []byte
	durable  []byte
	unsynced []edit // what leads from durable to data
	synced   int    // how many edits came before those
}

// edit writes data at an offset or, with no data, makes the offset the file's size.
type edit struct {
	offset int
	data   []byte
}

func (e edit) apply(to []byte) []byte {
	if end := e.offset + len(e.data); end > len(to) {
		to = append(to, make([]byte, end-len(to))...)
	} else if e.data == nil {
		to = to[:end]
	}
	copy(to[e.offset:], e.data)
	return to
}

func (n *inode) clone() *inode {
	return &inode{slices.Clone(n.data), slices.Clone(n.durable), slices.Clone(n.unsynced), n.synced}
}

// crash keeps the unsynced sectors that survive, and drops the others.
func (n *inode) crash(survives func() bool) {
	for _, e := range n.unsynced {
		if e.data == nil && survives() {
			n.durable = e.apply(n.durable)
		}
		for len(e.data) > 0 {
			size := min(len(e.data), sectorBytes-e.offset%sectorBytes)
			if survives() {
				n.durable = edit{e.offset, e.data[:size]}.apply(n.durable)
			}
			e = edit{e.offset + size, e.data[size:]}
		}
	}
	n.data, n.unsynced = append(n.data[:0], n.durable...), nil
}

type file struct {
	disk  *Disk
	path  string
	inode *inode
}

func (f *file) edit(op string, e edit) error {
	return f.disk.change(op, f.path, func() error {
		growth := int64(e.offset + len(e.data) - len(f.inode.data))
		if growth > 0 && f.disk.used()+growth > f.disk.capacity {
			return disk.ErrNoSpace
		}
		f.inode.data = e.apply(f.inode.data)
		f.inode.unsynced = append(f.inode.unsynced, e)
		return nil
	})
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if err := f.edit("write", edit{int(offset), slices.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Resize(size int64) error { return f.edit("resize", edit{offset: int(size)}) }

// Sync covers the edits that were made before it was called, and not those made while a hook holds it up.
func (f *file) Sync() error {
	n := f.inode
	f.disk.mu.Lock()
	covered := n.synced + len(n.unsynced)
	f.disk.mu.Unlock()
	return f.disk.change("sync", f.path, func() error {
		count := max(0, covered-n.synced)
		for _, e := range n.unsynced[:count] {
			n.durable = e.apply(n.durable)
		}
		n.unsynced, n.synced = slices.Delete(n.unsynced, 0, count), n.synced+count
		return nil
	})
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	n := copy(p, f.inode.data[min(int(offset), len(f.inode.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return int64(len(f.inode.data)), nil
}

func (f *file) Close() error { return nil }
