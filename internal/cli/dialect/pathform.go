package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// step is one KIND=NAME of an address. Its name is empty if the address ends at a kind.
type step struct{ kind, name string }

type address []step

func (a address) String() string {
	var out strings.Builder
	for _, s := range a {
		out.WriteString(strings.TrimSuffix("/"+s.kind+"="+s.name, "="))
	}
	return cmp.Or(out.String(), "/")
}

// pathCommand is ADDRESS:OPERATION(NAME=VALUE, …), of which each part may be missing.
type pathCommand struct {
	address    address
	operation  string
	parameters map[string][]string
}

// scanner remembers its first failure, after which there is no more text.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(format string, args ...any) {
	s.err, s.rest = cmp.Or(s.err, fmt.Errorf(format, args...)), ""
}

func (s *scanner) take(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(strings.TrimLeft(s.rest, " \t"), prefix)
	return found
}

// word reads a text in double quotes, or one up to a stop. Stops do not count inside a selector's quotes and brackets.
func (s *scanner) word(stops string) string {
	var out strings.Builder
	quoted, literal, depth := s.take(`"`), false, 0
	for ; s.rest != ""; s.rest = s.rest[1:] {
		switch c := s.rest[0]; {
		case c == '\\' && len(s.rest) > 1:
			s.rest = s.rest[1:]
		case quoted && c == '"':
			s.rest = s.rest[1:]
			return out.String()
		case quoted:
		case !literal && depth == 0 && strings.IndexByte(stops, c) >= 0:
			return strings.TrimSpace(out.String())
		case c == '\'' && strings.Contains(stops, ","):
			literal = !literal
		case !literal && c == '(':
			depth++
		case !literal && c == ')':
			depth--
		}
		out.WriteByte(s.rest[0])
	}
	if quoted {
		s.fail("a double quote is not closed")
	}
	return strings.TrimSpace(out.String())
}

// parsePath reads a line, whose address starts at from unless it starts with a slash.
func parsePath(line string, from address) (pathCommand, error) {
	s := scanner{rest: line}
	c := pathCommand{address: s.address(slices.Clone(from)), parameters: map[string][]string{}}
	if s.take(":") {
		if c.operation = s.word("({"); c.operation == "" {
			s.fail("name an operation after the colon, such as read-resource")
		}
		if s.take("(") {
			s.parameters(c.parameters)
		}
	}
	if rest := strings.TrimSpace(s.rest); rest != "" {
		s.fail("cannot read %.40q: write ADDRESS:OPERATION(NAME=VALUE, NAME=VALUE)", rest)
	}
	return c, s.err
}

func (s *scanner) address(a address) address {
	if s.take("/") {
		a = nil
	}
	for more := true; more; more = s.take("/") {
		switch word := s.word("=/:"); {
		case s.take("="):
			if a = append(a, step{word, s.word("/:")}); word == "" {
				s.err = errors.New("an address is written /KIND=NAME/KIND=NAME")
			}
		case word == "..":
			a = a[:max(len(a)-1, 0)]
		case word == "" || word == ".":
		case len(a) > 0 && a[len(a)-1].name == "":
			a[len(a)-1].name = word
		default:
			a = append(a, step{kind: word})
		}
	}
	return a
}

func (s *scanner) parameters(into map[string][]string) {
	for !s.take(")") && s.err == nil {
		name := s.word("=,)")
		switch {
		case s.rest == "":
			s.fail("the parameters lack their closing )")
		case !s.take("="):
			into[name] = []string{"true"}
		case s.take("["):
			into[name] = s.list()
		default:
			into[name] = []string{s.word(",)")}
		}
		if !s.take(",") && !strings.HasPrefix(s.rest, ")") {
			s.fail("a comma or a ) must follow the parameter %.64q", name)
		}
	}
}

func (s *scanner) list() (items []string) {
	for !s.take("]") && s.err == nil {
		if items = append(items, s.word(",]")); !s.take(",") && !strings.HasPrefix(s.rest, "]") {
			s.fail("a list lacks a comma, or its closing ]")
		}
	}
	return items
}
