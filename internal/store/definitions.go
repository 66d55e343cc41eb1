package store

import "container/list"

// Definitions holds a store's live definitions, in the order in which each was last put. The zero value is
// empty. It is not safe for concurrent use.
type Definitions struct {
	byName map[definitionName]*list.Element
	order  list.List // of *Definition
}

type definitionName struct{ kind, key string }

// Apply makes the puts and deletes, in order.
func (d *Definitions) Apply(changes []Definition) {
	for _, change := range changes {
		name := definitionName{change.Kind, change.Key}
		switch old := d.byName[name]; {
		case old != nil && change.Value == nil:
			d.order.Remove(old)
			delete(d.byName, name)
		case old != nil:
			old.Value.(*Definition).Value = change.Value
			d.order.MoveToBack(old)
		case change.Value != nil:
			if d.byName == nil {
				d.byName = map[definitionName]*list.Element{}
			}
			d.byName[name] = d.order.PushBack(new(change))
		}
	}
}

// List returns the definitions, oldest put first.
func (d *Definitions) List() []Definition {
	if len(d.byName) == 0 {
		return nil
	}
	all := make([]Definition, 0, len(d.byName))
	for e := d.order.Front(); e != nil; e = e.Next() {
		all = append(all, *e.Value.(*Definition))
	}
	return all
}
