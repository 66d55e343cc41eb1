package route

// walk runs a name down a tree of patterns along all fitting branches at once. A node is looked at no more than
// once for each word, so no arrangement of wildcards makes the work exponential.
type walk[Q comparable] struct {
	// The nodes that the words so far lead to. One that anyWords leads to fits every further word too, so it
	// stays in open to the end. The others have one way in, and so are never in a list twice.
	open          set[*node[Q]]
	current, next []*node[Q]
}

// ends returns the nodes whose pattern matches name. They are valid until reset.
func (w *walk[Q]) ends(root *node[Q], name string) []*node[Q] {
	w.enter(root)
	for rest := wordsOf(name); rest.more && len(w.next)+len(w.open.items) > 0; {
		var word string
		word, rest = rest.cut()
		w.current, w.next = w.next, emptied(w.current)
		for _, n := range w.open.items { // not those that this word opens
			w.step(n, word)
		}
		for _, n := range w.current {
			w.step(n, word)
		}
	}
	w.next = append(w.next, w.open.items...)
	return w.next
}

func (w *walk[Q]) step(from *node[Q], word string) {
	if n := from.child(word); n != nil {
		w.enter(n)
	}
	if n := from.oneWord.Load(); n != nil {
		w.enter(n)
	}
}

// enter reaches n, and what follows it by taking no word.
func (w *walk[Q]) enter(n *node[Q]) {
	w.next = append(w.next, n)
	for n = n.anyWords.Load(); n != nil && w.open.add(n); {
		n = n.anyWords.Load()
	}
}

func (w *walk[Q]) reset() {
	w.open.reset()
	w.current, w.next = emptied(w.current), emptied(w.next)
}
