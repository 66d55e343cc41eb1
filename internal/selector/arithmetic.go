package selector

import (
	"math"
	"strconv"
)

// maxJoinedBytes bounds the memory that a selector can take by adding a long property to itself many times.
const maxJoinedBytes = 64 << 10

// calculation is a list of operations of equal precedence, applied from left to right.
type calculation struct {
	first expression
	steps []step
}

type step struct {
	operator byte // one of + - * / %
	operand  expression
}

func (c *calculation) eval(s subject) value {
	result := c.first.eval(s)
	if result.kind == stringKind {
		return c.join(result.text, s)
	}
	for _, step := range c.steps {
		result = calculate(result, step.operator, step.operand.eval(s))
	}
	return result
}

// join is ActiveMQ's extension by which + appends to a string.
func (c *calculation) join(first string, s subject) value {
	joined := []byte(first)
	for _, step := range c.steps {
		switch v := step.operand.eval(s); {
		case step.operator != '+':
			return unknown
		case v.kind == stringKind:
			joined = append(joined, v.text...)
		case v.kind == intKind || v.kind == longKind:
			joined = strconv.AppendInt(joined, v.bits, 10)
		case v.kind == boolKind:
			joined = strconv.AppendBool(joined, v.isTrue())
		default:
			return unknown
		}
		if len(joined) > maxJoinedBytes {
			return unknown
		}
	}
	return text(string(joined))
}

// calculate follows Java's binary numeric promotion. Where Java would throw, the result is unknown.
func calculate(a value, operator byte, b value) value {
	if !a.isNumber() || !b.isNumber() {
		return unknown
	}
	wider := max(a.kind, b.kind)
	switch {
	case wider >= floatKind && operator == '%':
		return approximate(wider, math.Mod(a.promoted(wider), b.promoted(wider)))
	case wider >= floatKind:
		return approximate(wider, apply(a.promoted(wider), operator, b.promoted(wider)))
	case b.bits == 0 && (operator == '/' || operator == '%'):
		return unknown
	case operator == '%':
		return exact(wider, a.bits%b.bits)
	}
	return exact(wider, apply(a.bits, operator, b.bits))
}

func apply[T int64 | float64](a T, operator byte, b T) T {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}

// signed is a unary + or -, as a multiplication: that has the same overflow and the same negative zero.
func signed(sign string, operand expression) expression {
	factor := exact(intKind, 1)
	if sign == "-" {
		factor = exact(intKind, -1)
	}
	return &calculation{first: constant(factor), steps: []step{{'*', operand}}}
}
