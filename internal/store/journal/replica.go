package journal

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
)

// ReplicaKind is the kind of the definitions in which a replica notes how far it has come. They take effect at
// once, even in a staged batch.
const ReplicaKind = "cluster"

// Aborts returns the batches that end the transactions that are not prepared.
func (j *Journal) Aborts() (batches []*store.Batch, err error) {
	err = j.withState(func(s *state) error {
		batches = s.aborts()
		return nil
	})
	return batches, err
}

// Exists reports whether a directory holds a journal.
func Exists(o Options) (bool, error) {
	o, err := o.complete()
	if err != nil {
		return false, err
	}
	names, err := o.FS.List(o.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return listing(names).holdsJournal(), err
}

// Remove deletes the files of a stopped journal, and no others. If it is interrupted, it must be run again.
func Remove(o Options) error { return dispose(o, "") }

// Move renames the files of a stopped journal into a directory that has none. If it is interrupted, it must be
// run again.
func Move(o Options, to string) error { return dispose(o, to) }

func dispose(o Options, to string) (err error) {
	if o, err = o.complete(); err != nil {
		return err
	}
	names, err := o.FS.List(o.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	names = slices.DeleteFunc(names, foreign)
	if err != nil {
		return err
	}
	lock, err := o.lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	for _, name := range names {
		if to == "" {
			err = o.FS.Remove(o.path(name))
		} else if err = o.FS.MakeDir(to); err == nil {
			err = o.FS.Rename(o.path(name), filepath.Join(to, name))
		}
		if err != nil {
			return err
		}
	}
	if to != "" && len(names) > 0 {
		err = o.FS.SyncDir(to)
	}
	return errors.Join(err, o.FS.SyncDir(o.Dir))
}

func foreign(name string) bool {
	prefixes := append([]string{segmentPrefix, sparePrefix, tornPrefix, index.FilePrefix}, checkpointNames[:]...)
	return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
