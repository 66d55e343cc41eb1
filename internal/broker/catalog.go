package broker

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/pabal-mq/pabal/internal/store"
)

// Catalog is the definitions of one kind that are plain values with a name, such as policies. Some are the file's,
// and the others were put at run time and are stored. The file's hide stored ones of the same name.
type Catalog[T any] struct {
	broker  *Broker
	kind    string // in the store, and in errors
	scope   string // the virtual host, if they belong to one
	name    func(T) string
	check   func(T) error // optional; these two are called under Broker.defining
	changed func(name string) error

	mu     sync.RWMutex
	file   []T
	byName map[string]int // indexes file
	stored map[string]T
}

// Defined is a definition, and who made it.
type Defined[T any] struct {
	Value    T
	FromFile bool
}

// catalog is what recovery needs of a Catalog.
type catalog interface{ restore(value []byte) error }

// Get returns the definition with a name.
func (c *Catalog[T]) Get(name string) (d Defined[T], err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, ok := c.byName[name]; ok {
		return Defined[T]{c.file[i], true}, nil
	}
	value, ok := c.stored[name]
	if !ok {
		return d, failf(NotFound, "no %s '%s'", c.kind, name)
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
func (c *Catalog[T]) Put(value T) error {
	name := c.name(value)
	if err := checkName(c.kind, name); err != nil {
		return err
	}
	return c.change(name, &value)
}

// Check says why Put would refuse a definition now, unless that is because the file has one of its name.
func (c *Catalog[T]) Check(value T) error {
	c.broker.defining.Lock()
	defer c.broker.defining.Unlock()
	if err := checkName(c.kind, c.name(value)); err != nil || c.check == nil {
		return err
	}
	return invalid(c.check(value))
}

// Delete removes a definition, and returns when that is in force and durable.
func (c *Catalog[T]) Delete(name string) error { return c.change(name, nil) }

func (c *Catalog[T]) change(name string, value *T) error {
	c.broker.defining.Lock()
	defer c.broker.defining.Unlock()
	switch old, missing := c.Get(name); {
	case old.FromFile:
		return c.broker.errFromFile(c.kind, name)
	case value == nil && missing != nil:
		return missing
	case value != nil && c.check != nil:
		if err := c.check(*value); err != nil {
			return invalid(err)
		}
	}
	c.write(name, value)
	if err := c.changed(name); err != nil {
		return err
	}
	return c.broker.sync()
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
