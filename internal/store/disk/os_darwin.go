package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncCall names the system call behind File.Sync.
const SyncCall = "F_FULLFSYNC"

// allocate does nothing: APFS copies on write, so no space can be promised to an overwrite.
func allocate(*os.File, int64) error { return nil }

func isNetwork(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL == 0 }
