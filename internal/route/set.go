package route

import "slices"

// maxScan is the size up to which scanning a set is quicker than hashing.
const maxScan = 32

// set is a reusable list without duplicates.
type set[T comparable] struct {
	items []T
	index map[T]struct{} // of items[:indexed]; filled only once there are more than maxScan
	// indexed counts the items in index, and peak is the most that there ever were.
	indexed, peak int
}

// add appends item and reports true, unless it is there already.
func (s *set[T]) add(item T) bool {
	if len(s.items) > maxScan {
		return s.addIndexed(item)
	}
	if slices.Contains(s.items, item) {
		return false
	}
	s.items = append(s.items, item)
	return true
}

func (s *set[T]) addIndexed(item T) bool {
	if s.index == nil {
		s.index = map[T]struct{}{}
	}
	for _, earlier := range s.items[s.indexed:] {
		s.index[earlier] = struct{}{}
	}
	before := len(s.index)
	s.index[item] = struct{}{}
	added := len(s.index) > before
	if added {
		s.items = append(s.items, item)
	}
	s.indexed = len(s.items)
	return added
}

// take empties the set, and hands its list to the caller.
func (s *set[T]) take() []T {
	items := s.items
	s.items = nil
	if s.indexed > 0 {
		s.clearIndex(items)
	}
	return items
}

// reset empties the set. It keeps its memory, but no reference to what it held.
func (s *set[T]) reset() { s.items = emptied(s.take()) }

// clearIndex costs no more than filling it did: clear would walk all the room that the map ever needed.
func (s *set[T]) clearIndex(items []T) {
	s.peak = max(s.peak, s.indexed)
	if s.indexed >= s.peak/16 {
		clear(s.index)
	} else {
		for _, item := range items {
			delete(s.index, item)
		}
	}
	s.indexed = 0
}

// emptied returns list with no elements and no references.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
