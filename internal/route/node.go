package route

import (
	"sync"
	"sync/atomic"
)

// node is a place in a tree of keys, with the bindings whose key ends there. Routers read only its atomic
// fields; the others are the writer's.
type node[Q comparable] struct {
	byWord            atomic.Pointer[sync.Map] // string to *node[Q]
	oneWord, anyWords atomic.Pointer[node[Q]]

	// The slots, oldest first. An element is never overwritten: add writes past the end that routers know, and
	// remove empties a slot, and copies the list once half of it is empty.
	slots atomic.Pointer[[]*slot[Q]]

	parent          *node[Q] // nil for a root
	token           token    // leads here from the parent
	children, bound int
}

// slot holds a binding until it is unbound.
type slot[Q comparable] struct {
	binding atomic.Pointer[Binding[Q]]
	node    *node[Q]
}

// child returns the node that a literal word leads to, or nil.
func (n *node[Q]) child(word string) *node[Q] {
	byWord := n.byWord.Load()
	if byWord == nil {
		return nil
	}
	found, _ := byWord.Load(word)
	child, _ := found.(*node[Q])
	return child
}

func (n *node[Q]) wildcardLink(w wildcard) *atomic.Pointer[node[Q]] {
	if w == oneWord {
		return &n.oneWord
	}
	return &n.anyWords
}

// grow returns the node that t leads to, and makes it if need be.
func (n *node[Q]) grow(t token) *node[Q] {
	var child *node[Q]
	if t.wildcard == itself {
		child = n.child(t.word)
	} else {
		child = n.wildcardLink(t.wildcard).Load()
	}
	if child == nil {
		child = &node[Q]{parent: n, token: t}
		n.attach(child)
	}
	return child
}

func (n *node[Q]) attach(child *node[Q]) {
	n.children++
	if child.token.wildcard != itself {
		n.wildcardLink(child.token.wildcard).Store(child)
		return
	}
	byWord := n.byWord.Load()
	if byWord == nil {
		byWord = new(sync.Map)
	}
	byWord.Store(child.token.word, child)
	n.byWord.Store(byWord) // only now: the first use of a sync.Map takes a lock
}

func (n *node[Q]) detach(child *node[Q]) {
	n.children--
	if child.token.wildcard != itself {
		n.wildcardLink(child.token.wildcard).Store(nil)
		return
	}
	n.byWord.Load().Delete(child.token.word)
}

func (n *node[Q]) list() []*slot[Q] {
	if slots := n.slots.Load(); slots != nil {
		return *slots
	}
	return nil
}

func (n *node[Q]) add(b *Binding[Q]) *slot[Q] {
	s := &slot[Q]{node: n}
	s.binding.Store(b)
	n.slots.Store(new(append(n.list(), s)))
	n.bound++
	return s
}

// remove empties s, and cuts off the branch that no longer leads to a binding.
func (n *node[Q]) remove(s *slot[Q]) {
	s.binding.Store(nil)
	n.bound--
	if n.bound <= len(n.list())/2 {
		n.compact()
	}
	for ; n.parent != nil && n.bound == 0 && n.children == 0; n = n.parent {
		n.parent.detach(n)
	}
}

func (n *node[Q]) compact() {
	kept := make([]*slot[Q], 0, n.bound)
	for _, s := range n.list() {
		if s.binding.Load() != nil {
			kept = append(kept, s)
		}
	}
	n.slots.Store(&kept)
}
