package selector

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// numberSyntax is Java's, in decimal, octal and hexadecimal. A number ends where it can go no further, so
// a=1AND b=2 is valid, as it is for ActiveMQ.
var numberSyntax = regexp.MustCompile(`^(?i:0x[0-9a-f]+l?|\d+l|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[fd]?)`)

var (
	errOctal        = errors.New("begins with 0, so it is octal and has only the digits 0 to 7")
	errIntegerRange = errors.New("does not fit a 64-bit integer; add .0 to make it approximate")
	errFloatRange   = errors.New("is too large for a floating-point number")
)

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

func numberLength(text string) int { return len(numberSyntax.FindString(text)) }

// parseNumber reads a literal of numberSyntax. It takes the sign too, since the lowest long has no opposite.
func parseNumber(sign, text string) (value, error) {
	text = strings.ToLower(text)
	if strings.HasPrefix(text, "0x") || !strings.ContainsAny(text, ".efd") {
		return parseInteger(sign, text)
	}
	kind, bits := doubleKind, 64
	if strings.HasSuffix(text, "f") {
		kind, bits = floatKind, 32
	}
	f, err := strconv.ParseFloat(sign+strings.TrimRight(text, "fd"), bits)
	if err != nil {
		return unknown, errFloatRange
	}
	return approximate(kind, f), nil
}

// parseInteger gives an int if the literal fits one and has no L, and otherwise a long.
func parseInteger(sign, text string) (value, error) {
	digits, long := strings.CutSuffix(text, "l")
	n, err := strconv.ParseInt(sign+digits, 0, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return unknown, errOctal
	case err != nil:
		return unknown, errIntegerRange
	case long || n < math.MinInt32 || n > math.MaxInt32:
		return exact(longKind, n), nil
	}
	return exact(intKind, n), nil
}
