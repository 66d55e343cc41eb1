package simulation

import (
	"log/slog"
	"math/rand/v2"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// machine is what a broker runs on, and what keeps its data from one start to the next.
type machine interface {
	// boot returns the stores for the next start.
	boot(*slog.Logger) (durable, spill store.Store, err error)
	// crash fixes what the next start will find. Without a source of chance only the process dies, and with one the
	// power goes too.
	crash(power *rand.Rand)
	// shutDown closes the stores.
	shutDown()
	// setFull fills the disk or frees it, and says whether there is one to fill.
	setFull(bool) bool
	dismantle()
}

func (w *world) newMachine() machine {
	switch {
	case w.hasInShare("cluster", 3):
		return newCluster()
	case w.hasInShare("journal", 25):
		return &journalMachine{disk: simulated.New()}
	}
	return &memoryMachine{store: memory.New()}
}

// memoryMachine is the quickest. In a crash it loses only the batches that its tap has held back.
type memoryMachine struct{ store *memory.Store }

func (*memoryMachine) String() string    { return "the memory store" }
func (*memoryMachine) crash(*rand.Rand)  {}
func (*memoryMachine) setFull(bool) bool { return false }
func (*memoryMachine) dismantle()        {}
func (m *memoryMachine) shutDown()       { _ = m.store.Close() } // it never fails

func (m *memoryMachine) boot(*slog.Logger) (durable, spill store.Store, err error) {
	m.store = storetest.Restarted(m.store)
	return m.store, memory.New(), nil
}

const (
	fileBytes = 64 << 10
	roomyDisk = 1 << 40
)

type journalMachine struct {
	disk, remains *simulated.Disk
	open          []store.Store
}

func (*journalMachine) String() string { return "a journal" }
func (m *journalMachine) dismantle()   { m.shutDown() }

func (m *journalMachine) boot(log *slog.Logger) (durable, spill store.Store, err error) {
	if m.remains != nil {
		m.disk, m.remains = m.remains, nil
	}
	for _, volatile := range []bool{false, true} {
		j, err := journal.Open(journal.Options{Dir: "data", FS: m.disk, FileBytes: fileBytes, InitialFiles: 1, Volatile: volatile, Logger: log})
		if err != nil {
			return nil, nil, err
		}
		m.open = append(m.open, j)
	}
	return m.open[0], m.open[1], nil
}

func (m *journalMachine) crash(power *rand.Rand) { m.remains = remainsOf(m.disk, power) }

func remainsOf(disk *simulated.Disk, power *rand.Rand) *simulated.Disk {
	if power == nil {
		return disk.Killed()
	}
	return disk.Crashed(power)
}

func (m *journalMachine) shutDown() {
	for _, s := range m.open {
		_ = s.Close() // if it fails, the next audit misses messages
	}
	m.open = nil
}

// setFull leaves less than the journal keeps in reserve, so that it takes no new messages and can still be drained.
func (m *journalMachine) setFull(full bool) bool {
	if m.disk.SetCapacity(roomyDisk); full {
		m.disk.SetCapacity(m.disk.Used() + 3*fileBytes/2)
	}
	return true
}
