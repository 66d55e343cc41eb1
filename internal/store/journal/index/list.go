package index

import (
	"slices"
	"sort"
)

const (
	pageItems    = 256 // items that arrive in order start a new page here
	maxPageItems = 320 // the slack lets stragglers into a full page without splitting it
	minPageItems = 64  // two neighbours with fewer between them become one
)

// list is a sorted set of items, in pages that are never empty.
type list struct {
	timed bool
	pages []*page
	count int64
	bytes int64
}

func (l *list) key(it *Item) Key {
	if l.timed {
		return Key{it.At, it.Seq}
	}
	return Key{Seq: it.Seq}
}

// pageOf returns the first page that does not end below k, or the number of pages. A queue is mostly used at
// its two ends, so those are tried first.
func (l *list) pageOf(k Key) int {
	switch n := len(l.pages); {
	case n == 0 || l.pages[n-1].last.less(k):
		return n
	case !l.pages[0].last.less(k):
		return 0
	default:
		return sort.Search(n, func(i int) bool { return !l.pages[i].last.less(k) })
	}
}

// search returns the position of the first item of a decoded page that is not below k.
func (l *list) search(p *page, k Key) (i int, found bool) {
	if !p.first.less(k) {
		return 0, p.first == k
	}
	i = sort.Search(len(p.items), func(i int) bool { return !l.key(&p.items[i]).less(k) })
	return i, i < len(p.items) && l.key(&p.items[i]) == k
}

// admit accounts for an item that was just put in a page.
func (l *list) admit(p *page, it *Item) {
	l.count++
	l.bytes += int64(it.Size)
	p.oldest, p.newest = min(p.oldest, it.Segment), max(p.newest, it.Segment)
	l.bound(p)
}

func (l *list) uncount(it *Item) {
	l.count--
	l.bytes -= int64(it.Size)
}

// bound brings the description of a decoded page up to date.
func (l *list) bound(p *page) {
	p.first, p.last, p.count = l.key(&p.items[0]), l.key(&p.items[len(p.items)-1]), uint32(len(p.items))
}

// extend adds an item above all others.
func (x *Index) extend(l *list, it *Item) error {
	if n := len(l.pages); n == 0 || l.pages[n-1].count >= pageItems {
		p := &page{oldest: it.Segment}
		if n > 0 {
			p.items = make([]Item, 0, pageItems)
		}
		l.pages = append(l.pages, p)
		x.add(p)
	} else if err := x.edit(l.pages[n-1]); err != nil {
		return err
	}
	p := l.pages[len(l.pages)-1]
	p.items = append(p.items, *it)
	l.admit(p, it)
	x.cache.weigh(p)
	return nil
}

func (x *Index) split(l *list, n int) {
	p := l.pages[n]
	half := len(p.items) / 2
	upper := &page{items: slices.Clone(p.items[half:]), oldest: p.oldest, newest: p.newest}
	p.items = p.items[:half]
	l.bound(p)
	l.bound(upper)
	l.pages = slices.Insert(l.pages, n+1, upper)
	x.add(upper)
}

// merge joins a changed page to the one before it if both are nearly empty, so that a consumer that leaves a
// few entries behind does not leave a page for each.
func (x *Index) merge(l *list, n int) error {
	if n == 0 || l.pages[n-1].count+l.pages[n].count >= minPageItems {
		return nil
	}
	lower, upper := l.pages[n-1], l.pages[n]
	if err := x.edit(lower); err != nil { // upper was the last to be used, so it stays decoded
		return err
	}
	lower.items = append(lower.items, upper.items...)
	lower.oldest, lower.newest = min(lower.oldest, upper.oldest), max(lower.newest, upper.newest)
	l.bound(lower)
	x.cache.weigh(lower)
	x.cache.remove(upper)
	l.pages = without(l.pages, n)
	return nil
}

// without removes s[i], in constant time if it is the first.
func without[T any](s []T, i int) []T {
	if i > 0 {
		return slices.Delete(s, i, i+1)
	}
	clear(s[:1])
	return s[1:]
}
