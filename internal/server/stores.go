package server

import (
	"errors"
	"path/filepath"

	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// stores is where a broker keeps what is durable, and the transient messages that memory has no room for.
type stores struct {
	durable, spill store.Store
	description    []any // attributes for the log
	network        bool
}

func openStores(o Options) (*stores, error) {
	if o.Config.Store == config.Memory {
		return &stores{
			durable: memory.New(), spill: memory.New(),
			description: []any{"store", config.Memory, "sync", "none: nothing survives a restart"},
		}, nil
	}
	options := o.Config.JournalOptions()
	options.FS, options.Logger = o.FS, o.Logger
	durable, err := journal.Open(options)
	if err != nil {
		return nil, err
	}
	options.Volatile, options.InitialFiles = true, 1
	spill, err := journal.Open(options)
	if err != nil {
		return nil, errors.Join(err, durable.Close())
	}
	dir, _ := filepath.Abs(options.Dir) // neither can fail for a directory that was just opened
	volume, _ := o.FS.Volume(options.Dir)
	return &stores{
		durable: durable, spill: spill, network: volume.Network,
		description: []any{"store", config.Journal, "data", dir, "sync", disk.SyncCall + " before every confirm"},
	}, nil
}

func (s *stores) close() error { return errors.Join(s.durable.Close(), s.spill.Close()) }
