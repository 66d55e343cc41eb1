package raftlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/journal"
)

const (
	watermarkName  = "watermark"
	watermarkBytes = 12
)

// watermark is a file that counts the writes that were reported durable: count:8 | CRC-32:4, little-endian.
//
// Damage to the end of a journal looks like a write that a crash interrupted, and a missing last file like one
// that never began. Either would let a node vote as though it had never acknowledged those entries. The count
// tells them apart. It is not synced, so after a power cut it may be too low, but it is never too high.
type watermark struct{ file disk.File }

func encodeWatermark(writes uint64) []byte {
	data := binary.LittleEndian.AppendUint64(make([]byte, 0, watermarkBytes), writes)
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func createWatermark(o journal.Options, writes uint64) error {
	if err := disk.WriteFile(o.FS, filepath.Join(o.Dir, watermarkName), encodeWatermark(writes)); err != nil {
		return err
	}
	return o.FS.SyncDir(o.Dir)
}

func openWatermark(o journal.Options) (w *watermark, writes uint64, err error) {
	path, data := filepath.Join(o.Dir, watermarkName), make([]byte, watermarkBytes)
	if err := disk.ReadAt(o.FS, path, data, 0); disk.IsMissing(err) {
		return nil, 0, damaged("%s is missing", path)
	} else if err != nil {
		return nil, 0, err
	}
	writes = binary.LittleEndian.Uint64(data)
	if string(encodeWatermark(writes)) != string(data) {
		return nil, 0, damaged("%s fails its checksum", path)
	}
	file, err := o.FS.Open(path, os.O_RDWR)
	return &watermark{file}, writes, err
}

func (w *watermark) raise(writes uint64) error {
	_, err := w.file.WriteAt(encodeWatermark(writes), 0)
	return err
}

func (w *watermark) close() error { return errors.Join(w.file.Sync(), w.file.Close()) }
