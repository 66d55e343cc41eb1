package policy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	unlimited    = "unlimited"
	maxNameBytes = 255
	maxDuration  = 100 * 365 * 24 * time.Hour
)

// scalar builds a setting from a parser. The canonical text is the parsed value, printed.
func scalar[T any](allowed string, parse func(string) (T, bool), field func(*Settings) *T) setting {
	return setting{
		allowed: allowed,
		parse: func(text string) (string, bool) {
			v, ok := parse(text)
			return fmt.Sprint(v), ok
		},
		apply: func(s *Settings, canonical string) { *field(s), _ = parse(canonical) },
	}
}

// limit builds a setting that may also be "unlimited", and of which the lower of two values wins.
func limit[T ~int64](allowed string, parse func(string) (T, bool), field func(*Settings) *T) setting {
	value := func(canonical string) T {
		if canonical == unlimited {
			return Unlimited
		}
		v, _ := parse(canonical)
		return v
	}
	return setting{
		allowed: allowed + `, or "unlimited"`,
		parse: func(text string) (string, bool) {
			if strings.EqualFold(text, unlimited) || text == "-1" {
				return unlimited, true
			}
			v, ok := parse(text)
			return fmt.Sprint(v), ok
		},
		apply: func(s *Settings, canonical string) { *field(s) = value(canonical) },
		lower: func(a, b string) string {
			if a == unlimited || b != unlimited && value(b) < value(a) {
				return b
			}
			return a
		},
	}
}

func between(low, high int64) func(string) (int64, bool) {
	return func(text string) (int64, bool) {
		v, err := strconv.ParseInt(text, 10, 64)
		return v, err == nil && low <= v && v <= high
	}
}

func count(low, high int64, field func(*Settings) *int64) setting {
	return scalar(fmt.Sprintf("a whole number from %d to %d", low, high), between(low, high), field)
}

func countLimit(low int64, field func(*Settings) *int64) setting {
	return limit(fmt.Sprintf("a whole number of at least %d", low), between(low, math.MaxInt64), field)
}

func number(low, high float64, field func(*Settings) *float64) setting {
	return scalar(fmt.Sprintf("a number from %v to %v", low, high), func(text string) (float64, bool) {
		v, err := strconv.ParseFloat(text, 64)
		return v, err == nil && low <= v && v <= high
	}, field)
}

func flag(field func(*Settings) *bool) setting {
	return scalar("true or false", func(text string) (bool, bool) {
		v, err := strconv.ParseBool(strings.ToLower(text))
		return v, err == nil
	}, field)
}

func choice[T ~string](field func(*Settings) *T, choices ...T) setting {
	return scalar(fmt.Sprintf("one of %q", choices), func(text string) (T, bool) {
		v := T(strings.ToLower(text))
		return v, slices.Contains(choices, v)
	}, field)
}

func name(apply func(*Settings, string)) setting {
	return setting{
		allowed: fmt.Sprintf("a name of at most %d bytes", maxNameBytes),
		parse:   func(text string) (string, bool) { return text, len(text) <= maxNameBytes },
		apply:   apply,
	}
}

func atLeast(low time.Duration) (string, func(string) (time.Duration, bool)) {
	return fmt.Sprintf(`a time from %v to 100 years, with its unit, such as "500ms", "30s", "2h" or "7d"`, low),
		func(text string) (time.Duration, bool) {
			v, ok := ParseDuration(text)
			return v, ok && low <= v && v <= maxDuration
		}
}

func duration(low time.Duration, field func(*Settings) *time.Duration) setting {
	allowed, parse := atLeast(low)
	return scalar(allowed, parse, field)
}

func timeLimit(low time.Duration, field func(*Settings) *time.Duration) setting {
	allowed, parse := atLeast(low)
	return limit(allowed, parse, field)
}

// ParseDuration reads Go's notation, and whole days.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err == nil
	}
	v, err := time.ParseDuration(text)
	return v, err == nil
}

// SizeAllowed describes what ParseSize takes.
const SizeAllowed = `a number of bytes, or a size such as "512KiB", "64MiB" or "2GiB"`

func size(field func(*Settings) *int64) setting { return scalar(SizeAllowed, ParseSize, field) }

func sizeLimit(field func(*Settings) *int64) setting { return limit(SizeAllowed, ParseSize, field) }

// ParseSize reads a number of bytes with an optional unit. As in the brokers that Pabal replaces, K, KB and KiB
// all mean 1024.
func ParseSize(text string) (int64, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	digits := strings.TrimRight(text, "KMGTIB ")
	unit := strings.TrimSpace(text[len(digits):])
	shift := 0
	if unit != "" && unit != "B" {
		shift = 10 * (1 + strings.IndexByte("KMGT", unit[0]))
		if shift == 0 || !slices.Contains([]string{"", "B", "IB"}, unit[1:]) {
			return 0, false
		}
	}
	if n, err := strconv.ParseUint(digits, 10, 63-shift); err == nil {
		return int64(n << shift), true
	}
	n, err := strconv.ParseFloat(digits, 64)
	n = math.Ldexp(n, shift)
	return int64(n), err == nil && shift > 0 && 0 <= n && n < math.MaxInt64
}
