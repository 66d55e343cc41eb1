package broker

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/store"
)

// Catalog is the definitions of one kind that are plain values with a name, such as policies. Some are the file's,
// and the others were put at run time and are stored. The file's hide stored ones of the same name.
type Catalog[T any] struct {
	broker  *Broker
	kind    string // in the store, and in errors
	scope   string // the virtual host, if they belong to one
	name    func(T) string
	check   func(T) error // these two are called under Broker.defining
	changed func(change[T]) error

	mu     sync.RWMutex
	file   []T
	byName map[string]int // indexes file
	stored map[string]T
}

// change is what Put or Delete has done to the definition with a name.
type change[T any] struct {
	name          string
	before, after *T // nil if there was none, or is none now
}

// both returns the definition as it was and as it is, where it exists.
func (ch change[T]) both() (values []T) {
	for _, value := range []*T{ch.before, ch.after} {
		if value != nil {
			values = append(values, *value)
		}
	}
	return values
}

// Defined is a definition, and who made it.
type Defined[T any] struct {
	Value    T
	FromFile bool
}

// catalog is what recovery and the deletion of a virtual host need of a Catalog.
type catalog interface {
	restore(value []byte) error
	clear()
}

// Get returns the definition with a name.
func (c *Catalog[T]) Get(name string) (d Defined[T], err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, ok := c.byName[name]; ok {
		return Defined[T]{c.file[i], true}, nil
	}
	value, ok := c.stored[name]
	if !ok {
		return d, fault.New(fault.NotFound, "no %s '%s'", c.kind, name)
	}
	return Defined[T]{Value: value}, nil
}

// List returns the file's definitions in its order, and then the others by name.
func (c *Catalog[T]) List() (list []Defined[T]) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, value := range c.file {
		list = append(list, Defined[T]{value, true})
	}
	for _, name := range slices.Sorted(maps.Keys(c.stored)) {
		if _, hidden := c.byName[name]; !hidden {
			list = append(list, Defined[T]{Value: c.stored[name]})
		}
	}
	return list
}

func (c *Catalog[T]) values() (values []T) {
	for _, d := range c.List() {
		values = append(values, d.Value)
	}
	return values
}

// Put adds or replaces a definition, and returns when it is in force and durable.
func (c *Catalog[T]) Put(value T) error { return c.change(c.name(value), &value) }

// Check says why Put would refuse a definition now, unless that is because the file has one of its name.
func (c *Catalog[T]) Check(value T) error {
	c.broker.defining.Lock()
	defer c.broker.defining.Unlock()
	return fault.OrInvalid(c.check(value))
}

// Delete removes a definition, and returns when that is in force and durable.
func (c *Catalog[T]) Delete(name string) error { return c.change(name, nil) }

// change waits for the disk without the lock, so that changes made at the same time share a sync.
func (c *Catalog[T]) change(name string, value *T) error {
	if err := c.apply(change[T]{name: name, after: value}); err != nil {
		return err
	}
	return c.broker.sync()
}

func (c *Catalog[T]) apply(ch change[T]) error {
	c.broker.defining.Lock()
	defer c.broker.defining.Unlock()
	old, missing := c.Get(ch.name)
	switch {
	case old.FromFile:
		return c.broker.errFromFile(c.kind, ch.name)
	case ch.after == nil && missing != nil:
		return missing
	case ch.after != nil:
		if err := c.check(*ch.after); err != nil {
			return fault.OrInvalid(err)
		}
	}
	if missing == nil {
		ch.before = &old.Value
	}
	c.write(ch.name, ch.after)
	return c.changed(ch)
}

// write stores a definition or, if value is nil, deletes it.
func (c *Catalog[T]) write(name string, value *T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := store.Definition{Kind: c.kind, Key: strconv.Quote(c.scope) + name}
	if value == nil {
		delete(c.stored, name)
	} else {
		c.keep(*value)
		d.Value = encode(value)
	}
	c.broker.store().Append(&store.Batch{Definitions: []store.Definition{d}})
}

func (c *Catalog[T]) keep(value T) {
	if c.stored == nil {
		c.stored = map[string]T{}
	}
	c.stored[c.name(value)] = value
}

func (c *Catalog[T]) restore(data []byte) error {
	value, err := decode[T](data)
	c.keep(value)
	return err
}

// setFile replaces the file's definitions. Of two with one name, Get returns the first.
func (c *Catalog[T]) setFile(values []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.file, c.byName = values, map[string]int{}
	for i, value := range slices.Backward(values) {
		c.byName[c.name(value)] = i
	}
}

// clear deletes the stored definitions.
func (c *Catalog[T]) clear() {
	for _, d := range c.List() {
		c.write(c.name(d.Value), nil)
	}
}

// restoreCatalogued gives a stored definition to its catalog.
func (b *Broker) restoreCatalogued(d store.Definition) error {
	quoted, _ := strconv.QuotedPrefix(d.Key)
	scope, err := strconv.Unquote(quoted)
	if err != nil {
		return errNewer
	}
	catalogs := b.catalogs
	if scope != "" {
		catalogs = b.vhost(scope).catalogs
	}
	if c := catalogs[d.Kind]; c != nil {
		return c.restore(d.Value)
	}
	return errNewer
}

// register completes a catalog, and enters it in a list by its kind.
func register[T any](list map[string]catalog, b *Broker, scope string, c *Catalog[T]) *Catalog[T] {
	c.broker, c.scope, list[c.kind] = b, scope, c
	return c
}
