package store

import (
	"cmp"
	"slices"
	"sort"
)

// Span is the sequences from First to Last, both included.
type Span struct {
	First Seq `json:"first"`
	Last  Seq `json:"last"`
}

// Spans is a set of sequences, as spans that are in order and do not touch. Its methods leave it as it is.
type Spans []Span

// Between returns the sequences from first to last, which are none if last is the lower.
func Between(first, last Seq) Spans {
	if last < first {
		return nil
	}
	return Spans{{first, last}}
}

// SpansOf returns the set of some sequences.
func SpansOf(seqs []Seq) Spans {
	singles := make(Spans, len(seqs))
	for i, seq := range seqs {
		singles[i] = Span{seq, seq}
	}
	return singles.joined()
}

// From returns the spans that end at seq or later.
func (s Spans) From(seq Seq) Spans {
	return s[sort.Search(len(s), func(i int) bool { return s[i].Last >= seq }):]
}

// Has says whether a sequence is in the set.
func (s Spans) Has(seq Seq) bool { return s.Meets(Span{seq, seq}) }

// Meets says whether any sequence of a span is in the set.
func (s Spans) Meets(span Span) bool {
	rest := s.From(span.First)
	return len(rest) > 0 && rest[0].First <= span.Last
}

// Plus returns the sequences that are in either set.
func (s Spans) Plus(other Spans) Spans { return slices.Concat(s, other).joined() }

// joined makes a set, in place, of spans that may overlap and be in any order.
func (s Spans) joined() Spans {
	slices.SortFunc(s, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	set := s[:0]
	for _, span := range s {
		if n := len(set); n > 0 && (span.First <= set[n-1].Last || span.First-1 == set[n-1].Last) {
			set[n-1].Last = max(set[n-1].Last, span.Last)
		} else {
			set = append(set, span)
		}
	}
	return set
}

// Minus returns the sequences that are in s, and not in other.
func (s Spans) Minus(other Spans) (rest Spans) {
	for _, span := range s {
		covered := false
		for _, hole := range other.From(span.First) {
			if hole.First > span.Last {
				break
			}
			if hole.First > span.First {
				rest = append(rest, Span{span.First, hole.First - 1})
			}
			covered, span.First = hole.Last >= span.Last, hole.Last+1
			if covered {
				break
			}
		}
		if !covered {
			rest = append(rest, span)
		}
	}
	return rest
}
