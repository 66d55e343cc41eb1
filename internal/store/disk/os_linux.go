package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncCall names the system call behind File.Sync.
const SyncCall = "fdatasync"

func (f osFile) Sync() error {
	return call(SyncCall, f.Name(), func() error { return unix.Fdatasync(int(f.Fd())) })
}

func allocate(f *os.File, size int64) error {
	if size == 0 {
		return nil
	}
	err := call("fallocate", f.Name(), func() error { return unix.Fallocate(int(f.Fd()), 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) { // as on NFS 3
		return nil
	}
	return err
}

func isNetwork(stat *unix.Statfs_t) bool {
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC:
		return true
	}
	return false
}
