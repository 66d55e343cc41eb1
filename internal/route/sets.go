package route

import (
	"slices"
	"strings"
)

// Stem returns a pattern's text up to its first wildcard.
func (p Pattern) Stem() string {
	var stem strings.Builder
	for _, t := range p.tokens {
		if t.wildcard != itself {
			return stem.String()
		}
		stem.WriteString(t.word + ".")
	}
	return p.text
}

// Covers reports whether p matches every name that other does. Of rare pairs, such as *.# and #.a, it says no
// although that is so.
func (p Pattern) Covers(other Pattern) bool {
	return align(p.spelt(), other.spelt(), false, func(a, b token) bool {
		return a == b || a.wildcard == oneWord && b.wildcard == itself
	})
}

// Overlaps reports whether some name matches both patterns.
func (p Pattern) Overlaps(other Pattern) bool {
	return align(p.spelt(), other.spelt(), true, func(a, b token) bool {
		return a == b || a.wildcard == oneWord || b.wildcard == oneWord
	})
}

// spelt returns the tokens, of a literal pattern too.
func (p Pattern) spelt() []token {
	tokens := slices.Clip(p.tokens)
	for rest := wordsOf(p.text); p.Literal() && rest.more; {
		var word string
		word, rest = rest.cut()
		tokens = append(tokens, token{word: word})
	}
	return tokens
}

// align reports whether two lists of tokens can be paired off, where an anyWords of a, or with both of either,
// takes any number of the other's.
func align(a, b []token, both bool, fit func(a, b token) bool) bool {
	row, below := make([]bool, len(b)+1), make([]bool, len(b)+1) // row[j] answers for a[i:] and b[j:]
	for i := len(a); i >= 0; i-- {
		row, below = below, row
		for j := len(b); j >= 0; j-- {
			moreA, moreB := i < len(a), j < len(b)
			switch {
			case moreA && a[i].wildcard == anyWords, both && moreB && b[j].wildcard == anyWords:
				row[j] = moreA && below[j] || moreB && row[j+1]
			case moreA && moreB:
				row[j] = fit(a[i], b[j]) && below[j+1]
			default:
				row[j] = !moreA && !moreB
			}
		}
	}
	return row[0]
}
