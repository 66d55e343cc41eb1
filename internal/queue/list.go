package queue

import (
	"iter"
	"slices"
	"sort"

	"github.com/pabal-mq/pabal/internal/store"
)

const chunkEntries = 256

// list keeps entries in the order of their sequences. It is cut into chunks, so that a change in the middle
// costs as little as one at either end. Only the sole chunk of an empty list is empty.
type list struct {
	chunks [][]*Entry
	len    int
}

// seek returns the position of the first entry whose sequence is at least seq, or len(l.chunks) and 0.
func (l *list) seek(seq store.Seq) (chunk, index int) {
	if l.len == 0 {
		return len(l.chunks), 0
	}
	if l.chunks[0][0].Seq >= seq {
		return 0, 0
	}
	chunk = sort.Search(len(l.chunks), func(i int) bool { return last(l.chunks[i]).Seq >= seq })
	if chunk == len(l.chunks) {
		return chunk, 0
	}
	entries := l.chunks[chunk]
	return chunk, sort.Search(len(entries), func(i int) bool { return entries[i].Seq >= seq })
}

func last[T any](s []T) T { return s[len(s)-1] }

// after returns the first entry whose sequence is above seq, or nil.
func (l *list) after(seq store.Seq) *Entry {
	chunk, index := l.seek(seq + 1)
	if chunk == len(l.chunks) {
		return nil
	}
	return l.chunks[chunk][index]
}

// from yields the entries whose sequence is above seq. The list must not change meanwhile.
func (l *list) from(seq store.Seq) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		chunk, index := l.seek(seq + 1)
		for _, entries := range l.chunks[chunk:] {
			for _, e := range entries[index:] {
				if !yield(e) {
					return
				}
			}
			index = 0
		}
	}
}

func (l *list) insert(e *Entry) {
	if l.len == 0 || last(last(l.chunks)).Seq < e.Seq {
		l.push(e)
		return
	}
	chunk, index := l.seek(e.Seq)
	entries := slices.Insert(l.chunks[chunk], index, e)
	l.chunks[chunk] = entries
	l.len++
	if len(entries) >= 2*chunkEntries {
		l.chunks[chunk] = slices.Clone(entries[:chunkEntries])
		l.chunks = slices.Insert(l.chunks, chunk+1, slices.Clone(entries[chunkEntries:]))
	}
}

func (l *list) push(e *Entry) {
	n := len(l.chunks)
	switch {
	case l.len == 0 && (n == 0 || cap(l.chunks[0]) == 0):
		l.chunks, n = append(l.chunks[:0], make([]*Entry, 0, chunkEntries/8)), 1
	case l.len > 0 && len(l.chunks[n-1]) == cap(l.chunks[n-1]):
		l.chunks, n = append(l.chunks, make([]*Entry, 0, chunkEntries)), n+1
	}
	l.chunks[n-1] = append(l.chunks[n-1], e)
	l.len++
}

// remove takes out an entry that is in the list.
func (l *list) remove(e *Entry) {
	chunk, index := l.seek(e.Seq)
	entries := l.chunks[chunk]
	if index == 0 {
		entries[0] = nil
		entries = entries[1:]
	} else {
		entries = slices.Delete(entries, index, index+1)
	}
	l.chunks[chunk] = entries
	l.len--
	if len(entries) == 0 && l.len > 0 {
		l.chunks = slices.Delete(l.chunks, chunk, chunk+1)
	}
}
