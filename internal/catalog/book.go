// Package catalog keeps the definitions that are plain values with a name, such as policies and users. Some come from the
// configuration file, and the others were put at run time and are stored.
package catalog

import (
	"cmp"
	"strconv"
	"sync"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/store"
)

// Book is what the catalogs of one broker share.
type Book struct {
	pipeline *commit.Pipeline
	file     string

	defining sync.Mutex // serialises the changes to all its catalogs
}

// NewBook returns a book whose definitions are stored through a pipeline. File names the configuration, for errors.
func NewBook(pipeline *commit.Pipeline, file string) *Book {
	return &Book{pipeline: pipeline, file: cmp.Or(file, "the broker's configuration")}
}

// Define runs f while no catalog is changed by anyone else, and then waits until what it has stored is durable. It waits
// without the lock, so that changes made at the same time share a sync.
func (b *Book) Define(f func() error) error {
	b.defining.Lock()
	err := f()
	b.defining.Unlock()
	if err != nil {
		return err
	}
	return b.pipeline.Sync()
}

// Lock is Define for a change that stores nothing. It returns the function that unlocks.
func (b *Book) Lock() (unlock func()) {
	b.defining.Lock()
	return b.defining.Unlock
}

// ErrFromFile refuses a change to something that the file defines.
func (b *Book) ErrFromFile(kind, name string) error {
	return fault.New(fault.Refused, "%s '%s' is defined in %s: change it there", kind, name, b.file)
}

// Scope is the catalogs of one virtual host, or those of the broker as a whole.
type Scope struct {
	book     *Book
	name     string
	catalogs map[string]anyCatalog // by kind
}

type anyCatalog interface {
	recover(value []byte) error
	clear()
}

// NewScope returns the scope of a virtual host or, with no name, of the broker.
func (b *Book) NewScope(name string) *Scope {
	return &Scope{book: b, name: name, catalogs: map[string]anyCatalog{}}
}

// Clear deletes all the stored definitions of the scope. It needs the book's lock.
func (s *Scope) Clear() {
	for _, c := range s.catalogs {
		c.clear()
	}
}

// Recover gives stored definitions to their catalogs. It finds the scope of each by its name.
func Recover(definitions []store.Definition, scope func(name string) *Scope) error {
	for _, d := range definitions {
		if err := recoverOne(d, scope); err != nil {
			return commit.Unreadable(d.Kind, err)
		}
	}
	return nil
}

// recoverOne reads a key, which is the quoted name of the scope and then the definition's own.
func recoverOne(d store.Definition, scope func(name string) *Scope) error {
	quoted, _ := strconv.QuotedPrefix(d.Key)
	name, err := strconv.Unquote(quoted)
	if err != nil {
		return commit.ErrNewer
	}
	if c := scope(name).catalogs[d.Kind]; c != nil {
		return c.recover(d.Value)
	}
	return commit.ErrNewer
}
