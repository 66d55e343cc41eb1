package selector

import (
	"strconv"
	"strings"
)

// relation is a set of the ways in which two values can stand to each other. An operator is the set for which it
// is true. Values of unlike types stand in none of them.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered // different, but neither is the greater: NaN, or true and false
)

var (
	equalities = map[string]relation{"=": equal, "<>": less | greater | unordered}
	orderings  = map[string]relation{"<": less, "<=": less | equal, ">": greater, ">=": greater | equal}
)

// comparer compares values; if it is lenient, a string that meets a number or a boolean is read as one.
type comparer struct{ lenient bool }

func (c comparer) test(a value, operator relation, b value) value {
	if a.isUnknown() || b.isUnknown() {
		return unknown
	}
	if c.lenient {
		a, b = convert(a, b.kind), convert(b, a.kind)
	}
	return boolean(relate(a, b)&operator != 0)
}

func relate(a, b value) relation {
	switch wider := max(a.kind, b.kind); {
	case a.isNumber() && b.isNumber():
		if wider <= longKind {
			return order(a.bits, b.bits)
		}
		return order(a.promoted(wider), b.promoted(wider))
	case a.kind != b.kind || a.kind == opaqueKind:
		return 0
	case a.kind == stringKind:
		return order(a.text, b.text)
	case a.bits == b.bits:
		return equal
	}
	return unordered
}

func order[T int64 | float64 | string](a, b T) relation {
	switch {
	case a == b:
		return equal
	case a < b:
		return less
	case a > b:
		return greater
	}
	return unordered
}

// convert reads a string as a value of the given kind. Anything else, and a string that is no such value, it
// returns as it is.
func convert(v value, to kind) value {
	if v.kind != stringKind {
		return v
	}
	switch {
	case to == boolKind:
		return boolean(strings.EqualFold(v.text, "true"))
	case to >= floatKind:
		if f, err := strconv.ParseFloat(v.text, 64); err == nil {
			return approximate(to, f)
		}
	case to >= intKind:
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return exact(longKind, n)
		}
	}
	return v
}

type comparison struct {
	comparer
	operator    relation
	left, right expression
}

func (c *comparison) eval(s subject) value {
	return c.test(c.left.eval(s), c.operator, c.right.eval(s))
}

// between is x >= low AND x <= high or, if outside is set, x < low OR x > high. It evaluates x once, which keeps
// the cost of a selector linear in its length.
type between struct {
	comparer
	outside            bool
	operand, low, high expression
}

func (b *between) eval(s subject) value {
	toLow, toHigh := greater|equal, less|equal
	if b.outside {
		toLow, toHigh = less, greater
	}
	x := b.operand.eval(s)
	first, second := b.test(x, toLow, b.low.eval(s)), b.test(x, toHigh, b.high.eval(s))
	if decisive := boolean(b.outside); first == decisive || second == decisive {
		return decisive
	}
	if first.isUnknown() {
		return unknown
	}
	return second
}
