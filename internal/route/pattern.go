package route

import (
	"cmp"
	"strings"
)

// Dialect says which words of a pattern are wildcards. In all of them * stands for one word. The numbers are
// stored, so they never change.
type Dialect uint8

// The dialects.
const (
	AMQP     Dialect = 0 // # stands for zero or more words, anywhere
	ActiveMQ Dialect = 1 // > stands for zero or more words and ends the pattern: what follows is ignored
	Either   Dialect = 2 // both, for the configuration
)

// wildcard is what a word of a pattern stands for. They are in order from most to least specific.
type wildcard uint8

const (
	itself wildcard = iota
	oneWord
	anyWords
)

type token struct {
	wildcard wildcard
	word     string // empty for a wildcard
}

// Pattern matches names, which are words separated by dots. The empty name has no words, but an empty word
// is a word. The zero Pattern matches the empty name.
type Pattern struct {
	text   string
	tokens []token // nil if there is no wildcard
	widest wildcard
}

// ParsePattern reads a pattern. Every text is one: a wildcard character inside a word stands for itself.
func ParsePattern(text string, dialect Dialect) Pattern {
	p := Pattern{text: text}
	if !strings.ContainsAny(text, "*#>") {
		return p
	}
	for word := range strings.SplitSeq(text, ".") {
		t := dialect.token(word)
		p.tokens = append(p.tokens, t)
		p.widest = max(p.widest, t.wildcard)
		if t.wildcard == anyWords && word == ">" {
			break
		}
	}
	if p.Literal() {
		p.tokens = nil
	}
	return p
}

func (d Dialect) token(word string) token {
	switch {
	case word == "*":
		return token{wildcard: oneWord}
	case word == "#" && d != ActiveMQ, word == ">" && d != AMQP:
		return token{wildcard: anyWords}
	}
	return token{word: word}
}

// Literal reports whether the pattern has no wildcard, and so matches only its own text.
func (p Pattern) Literal() bool { return p.widest == itself }

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// Match reports whether name fits the pattern, in time proportional to the product of their lengths at worst.
func (p Pattern) Match(name string) bool {
	if p.Literal() {
		return name == p.text
	}
	// After a mismatch only the latest anyWords needs to take one more word: whatever an earlier one could
	// take in addition, the latest can take in its place.
	next, rest := 0, wordsOf(name)
	retry, retryRest := -1, words{}
	for rest.more {
		word, after := rest.cut()
		switch {
		case next < len(p.tokens) && p.tokens[next].wildcard == anyWords:
			next++
			retry, retryRest = next, rest
		case next < len(p.tokens) && (p.tokens[next].wildcard == oneWord || p.tokens[next].word == word):
			next, rest = next+1, after
		case retry >= 0:
			_, retryRest = retryRest.cut()
			next, rest = retry, retryRest
		default:
			return false
		}
	}
	for next < len(p.tokens) && p.tokens[next].wildcard == anyWords {
		next++
	}
	return next == len(p.tokens)
}

// Compare is negative if p is more specific than other. The order is HornetQ's: literal names, then patterns
// with only *, then those with # or >, of which the longer comes first. Among the rest, the first to have a
// narrower word wins. It is zero only for patterns with the same text and meaning.
func (p Pattern) Compare(other Pattern) int {
	if order := cmp.Compare(p.widest, other.widest); order != 0 {
		return order
	}
	if p.widest == anyWords && len(p.text) != len(other.text) {
		return cmp.Compare(len(other.text), len(p.text))
	}
	for i := range min(len(p.tokens), len(other.tokens)) {
		if order := cmp.Compare(p.tokens[i].wildcard, other.tokens[i].wildcard); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(other.tokens), len(p.tokens)), cmp.Compare(p.text, other.text))
}

// words is what is left of a name.
type words struct {
	text string
	more bool
}

func wordsOf(name string) words { return words{name, name != ""} }

func (w words) cut() (first string, rest words) {
	dot := strings.IndexByte(w.text, '.')
	if dot < 0 {
		return w.text, words{}
	}
	return w.text[:dot], words{w.text[dot+1:], true}
}
