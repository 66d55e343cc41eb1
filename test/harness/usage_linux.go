package harness

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process takes of the machine.
type Usage struct {
	CPU          time.Duration
	MiB, PeakMiB float64 // resident
	Descriptors  int
}

// UsageOf looks at a process.
func UsageOf(t testing.TB, pid int) Usage {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	check(t, "finding the process", err)
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	descriptors, err := proc.FileDescriptorsLen()
	check(t, "reading the process's usage", errors.Join(statErr, statusErr, err))
	return Usage{
		CPU: time.Duration(stat.CPUTime() * float64(time.Second)), Descriptors: descriptors,
		MiB: float64(status.VmRSS) / (1 << 20), PeakMiB: float64(status.VmHWM) / (1 << 20),
	}
}

// Usage looks at the broker's process.
func (p *Process) Usage() Usage { return UsageOf(p.t, p.Pid()) }

// DiskMiB returns the space that the data directory takes.
func (s *site) DiskMiB() float64 {
	var blocks int64
	_ = filepath.Walk(s.data, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go
			blocks += info.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	})
	return float64(blocks) * 512 / (1 << 20)
}
