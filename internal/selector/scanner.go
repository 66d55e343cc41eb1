package selector

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // an operator, a bracket, a comma or a reserved word
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind       tokenKind
	text       string // a reserved word in capitals; a string without its quotes
	start, end int    // offsets in the selector
}

var reserved = map[string]bool{
	"AND": true, "OR": true, "NOT": true, "BETWEEN": true, "LIKE": true, "ESCAPE": true, "IN": true, "IS": true,
	"NULL": true, "TRUE": true, "FALSE": true,
}

// symbols has each operator before those that it begins with.
var symbols = []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", ","}

// borrowed are the habits from other languages that people bring to selectors.
var borrowed = []struct{ text, remedy string }{
	{"==", "write ="},
	{"!=", "write <>"},
	{"!", "write NOT"},
	{"&&", "write AND"},
	{"||", "write OR"},
	{`"`, "put strings in single quotes"},
	{"‘", "put strings in straight single quotes"},
	{"’", "put strings in straight single quotes"},
	{".", "a property's name has only letters, digits, _ and $"},
}

// scanner cuts a selector into tokens. It remembers the first failure, and from then on finds only the end, so
// that the parser unwinds without checking for errors.
type scanner struct {
	source string
	token  token // the next one that the parser has not taken
	err    *Error
}

func (s *scanner) fail(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = errorAt(s.source, offset, format, args...)
	}
	s.token = token{start: len(s.source), end: len(s.source)}
}

// take returns the current token and moves to the next.
func (s *scanner) take() token {
	taken := s.token
	start := s.skipBlanks(taken.end)
	kind, text, length := s.scan(start)
	if s.err == nil {
		s.token = token{kind, text, start, start + length}
	}
	return taken
}

// skipBlanks returns the first offset from the given one that is in neither white space nor a comment.
func (s *scanner) skipBlanks(offset int) int {
	rest := s.source[offset:]
	for {
		rest = strings.TrimLeftFunc(rest, isSpace)
		switch {
		case strings.HasPrefix(rest, "--"):
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				s.fail(len(s.source)-len(rest), "this comment is not closed; expected */")
			}
			rest = after
		default:
			return len(s.source) - len(rest)
		}
	}
}

func (s *scanner) scan(offset int) (kind tokenKind, text string, length int) {
	rest := s.source[offset:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return endToken, "", 0
	case first == '\'':
		text, length = s.scanString(offset)
		return stringToken, text, length
	case startsWithDigit(strings.TrimPrefix(rest, ".")):
		length = numberLength(rest)
		return numberToken, rest[:length], length
	case isNameStart(first):
		text = rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNamePart))]
		// Equal lengths keep out the two letters beyond ASCII whose capitals are I and S.
		if upper := strings.ToUpper(text); reserved[upper] && len(upper) == len(text) {
			return symbolToken, upper, len(text)
		}
		return nameToken, text, len(text)
	}
	text = s.scanSymbol(offset)
	return symbolToken, text, len(text)
}

func (s *scanner) scanSymbol(offset int) string {
	rest := s.source[offset:]
	for _, habit := range borrowed {
		if strings.HasPrefix(rest, habit.text) {
			s.fail(offset, "unexpected %s; %s", quote(habit.text), habit.remedy)
			return ""
		}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			return symbol
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	s.fail(offset, "unexpected %s; expected a name, a literal or an operator", quote(rest[:size]))
	return ""
}

// scanString reads a string literal, in which two quotes stand for one.
func (s *scanner) scanString(offset int) (text string, length int) {
	rest := s.source[offset:]
	for i := 1; i < len(rest); i++ {
		if strings.HasPrefix(rest[i:], "''") {
			i++
		} else if rest[i] == '\'' {
			return strings.ReplaceAll(rest[1:i], "''", "'"), i + 1
		}
	}
	s.fail(offset, "this string is not closed; expected ' (write '' for a quote inside it)")
	return "", 0
}

// isSpace includes the byte order mark, which comes along with text read from a file.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// isNameStart is Java's Character.isJavaIdentifierStart.
func isNameStart(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Nl, unicode.Sc, unicode.Pc)
}

// isNamePart is Java's Character.isJavaIdentifierPart, less the invisible characters.
func isNamePart(r rune) bool {
	return isNameStart(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}
