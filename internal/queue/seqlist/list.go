// Package seqlist keeps values in the order of their sequences.
package seqlist

import (
	"iter"
	"slices"
	"sort"

	"github.com/pabal-mq/pabal/internal/store"
)

const chunkItems = 256

type item[T any] struct {
	seq   store.Seq
	value *T
}

// List is cut into chunks, so that a change in the middle costs as little as one at either end. Only the sole chunk of an
// empty list is empty. The zero value is empty, and it is not safe for concurrent use.
type List[T any] struct {
	chunks [][]item[T]
	len    int
}

// Len returns the number of values.
func (l *List[T]) Len() int { return l.len }

func last[T any](s []T) T { return s[len(s)-1] }

// seek returns the position of the first item whose sequence is at least seq, or len(l.chunks) and 0.
func (l *List[T]) seek(seq store.Seq) (chunk, index int) {
	if l.len == 0 {
		return len(l.chunks), 0
	}
	if l.chunks[0][0].seq >= seq {
		return 0, 0
	}
	chunk = sort.Search(len(l.chunks), func(i int) bool { return last(l.chunks[i]).seq >= seq })
	if chunk == len(l.chunks) {
		return chunk, 0
	}
	items := l.chunks[chunk]
	return chunk, sort.Search(len(items), func(i int) bool { return items[i].seq >= seq })
}

// After returns the first value whose sequence is above seq, or nil.
func (l *List[T]) After(seq store.Seq) *T {
	chunk, index := l.seek(seq + 1)
	if chunk == len(l.chunks) {
		return nil
	}
	return l.chunks[chunk][index].value
}

// From yields the values whose sequence is above seq. The list must not change meanwhile.
func (l *List[T]) From(seq store.Seq) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		chunk, index := l.seek(seq + 1)
		for _, items := range l.chunks[chunk:] {
			for _, it := range items[index:] {
				if !yield(it.value) {
					return
				}
			}
			index = 0
		}
	}
}

// Backward yields all values, the last first. The list must not change meanwhile.
func (l *List[T]) Backward() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, items := range slices.Backward(l.chunks) {
			for _, it := range slices.Backward(items) {
				if !yield(it.value) {
					return
				}
			}
		}
	}
}

// Insert adds a value under a sequence that the list does not have.
func (l *List[T]) Insert(seq store.Seq, value *T) {
	if l.len == 0 || last(last(l.chunks)).seq < seq {
		l.push(item[T]{seq, value})
		return
	}
	chunk, index := l.seek(seq)
	items := slices.Insert(l.chunks[chunk], index, item[T]{seq, value})
	l.chunks[chunk] = items
	l.len++
	if len(items) >= 2*chunkItems {
		l.chunks[chunk] = slices.Clone(items[:chunkItems])
		l.chunks = slices.Insert(l.chunks, chunk+1, slices.Clone(items[chunkItems:]))
	}
}

func (l *List[T]) push(it item[T]) {
	n := len(l.chunks)
	switch {
	case l.len == 0 && (n == 0 || cap(l.chunks[0]) == 0):
		l.chunks, n = append(l.chunks[:0], make([]item[T], 0, chunkItems/8)), 1
	case l.len > 0 && len(l.chunks[n-1]) == cap(l.chunks[n-1]):
		l.chunks, n = append(l.chunks, make([]item[T], 0, chunkItems)), n+1
	}
	l.chunks[n-1] = append(l.chunks[n-1], it)
	l.len++
}

// Remove takes out the value of a sequence that the list has.
func (l *List[T]) Remove(seq store.Seq) {
	chunk, index := l.seek(seq)
	items := l.chunks[chunk]
	if index == 0 {
		items[0] = item[T]{}
		items = items[1:]
	} else {
		items = slices.Delete(items, index, index+1)
	}
	l.chunks[chunk] = items
	l.len--
	if len(items) == 0 && l.len > 0 {
		l.chunks = slices.Delete(l.chunks, chunk, chunk+1)
	}
}
