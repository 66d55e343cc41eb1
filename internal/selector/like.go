package selector

import (
	"strings"
	"unicode/utf8"
)

// noEscape is the escape character of a pattern that has none.
const noEscape rune = -1

// anyCharacter stands for _ in a segment. Valid UTF-8 never has this byte.
const anyCharacter = 0xFF

// likePattern is a LIKE pattern cut at each %. A segment matches a fixed number of characters, so the leftmost
// place where it fits is always the best, and nothing is tried twice: matching takes time proportional to the
// product of the two lengths at worst.
type likePattern []segment

type segment string

// compileLike reads a pattern, which is valid UTF-8. As in ActiveMQ, an escape character stands for itself unless
// _, % or another escape character follows.
func compileLike(pattern string, escape rune) likePattern {
	var segments likePattern
	var current []byte
	characters := []rune(pattern)
	for i := 0; i < len(characters); i++ {
		switch c, rest := characters[i], characters[i+1:]; {
		case c == escape && len(rest) > 0 && (rest[0] == '_' || rest[0] == '%' || rest[0] == escape):
			current = utf8.AppendRune(current, rest[0])
			i++
		case c == '%':
			segments, current = append(segments, segment(current)), current[:0]
		case c == '_':
			current = append(current, anyCharacter)
		default:
			current = utf8.AppendRune(current, c)
		}
	}
	return append(segments, segment(current))
}

func (p likePattern) matches(s string) bool {
	s, ok := p[0].cutPrefix(s)
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	s, ok = p[len(p)-1].cutSuffix(s)
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].cutFirst(s)
	}
	return ok
}

// cutPrefix returns what follows the segment, if s begins with it.
func (g segment) cutPrefix(s string) (rest string, ok bool) {
	for i := range len(g) {
		if s == "" || g[i] != anyCharacter && g[i] != s[0] {
			return "", false
		}
		size := 1
		if g[i] == anyCharacter {
			_, size = utf8.DecodeRuneInString(s)
		}
		s = s[size:]
	}
	return s, true
}

// cutSuffix returns what precedes the segment, if s ends with it.
func (g segment) cutSuffix(s string) (rest string, ok bool) {
	for i := len(g) - 1; i >= 0; i-- {
		if s == "" || g[i] != anyCharacter && g[i] != s[len(s)-1] {
			return "", false
		}
		size := 1
		if g[i] == anyCharacter {
			_, size = utf8.DecodeLastRuneInString(s)
		}
		s = s[:len(s)-size]
	}
	return s, true
}

// cutFirst returns what follows the first place in s where the segment fits.
func (g segment) cutFirst(s string) (rest string, ok bool) {
	if strings.IndexByte(string(g), anyCharacter) < 0 {
		_, rest, ok = strings.Cut(s, string(g))
		return rest, ok
	}
	for i := range s {
		rest, ok = g.cutPrefix(s[i:])
		if ok {
			return rest, true
		}
	}
	return "", false
}
