package vhost

import (
	"iter"
	"sync"
	"sync/atomic"
)

// nameTable is a map that senders read without a lock, and at almost no cost while it is empty. Its writers take turns.
type nameTable[V any] struct {
	entries sync.Map
	size    atomic.Int64
}

// get returns the zero value for a name that is missing.
func (t *nameTable[V]) get(name string) (value V) {
	if t.size.Load() > 0 {
		if found, ok := t.entries.Load(name); ok {
			return found.(V)
		}
	}
	return value
}

func (t *nameTable[V]) set(name string, value V) {
	if _, replaced := t.entries.Swap(name, value); !replaced {
		t.size.Add(1)
	}
}

func (t *nameTable[V]) delete(name string) {
	if _, found := t.entries.LoadAndDelete(name); found {
		t.size.Add(-1)
	}
}

// replace makes the table hold exactly some entries. A name that stays is never missing meanwhile. It calls
// beforeChange ahead of each entry that it adds, alters or deletes.
func (t *nameTable[V]) replace(entries map[string]V, equal func(a, b V) bool, beforeChange func()) {
	for name, value := range entries {
		if old, ok := t.entries.Load(name); !ok || !equal(old.(V), value) {
			beforeChange()
			t.set(name, value)
		}
	}
	for name := range t.entries.Range {
		if _, stays := entries[name.(string)]; !stays {
			beforeChange()
			t.delete(name.(string))
		}
	}
}

func (t *nameTable[V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		t.entries.Range(func(_, value any) bool { return yield(value.(V)) })
	}
}
