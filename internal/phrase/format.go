package phrase

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Bytes is a size.
type Bytes int64

// Quoted is a user's text inside a sentence: it gets quotes, is cut short, and shows its control characters.
type Quoted string

// Format writes a count, a rate, a duration, a size, a quoted text or a list of those as a person would.
func (l Language) Format(value any) string {
	switch v := value.(type) {
	case int:
		return grouped(int64(v))
	case int64:
		return grouped(v)
	case uint32:
		return grouped(int64(v))
	case float64:
		return rounded(v)
	case time.Duration:
		return l.duration(v)
	case Bytes:
		return v.String()
	case Quoted:
		return l.quote(string(v))
	case []string:
		quoted := make([]string, len(v))
		for i, s := range v {
			quoted[i] = l.quote(s)
		}
		return strings.Join(quoted, ", ")
	}
	return fmt.Sprint(value)
}

func grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// rounded keeps a decimal or two only where they matter.
func rounded(x float64) string {
	switch size := math.Abs(x); {
	case size < 1:
		return strconv.FormatFloat(math.Round(x*100)/100, 'f', -1, 64)
	case size < 10:
		return strconv.FormatFloat(math.Round(x*10)/10, 'f', -1, 64)
	}
	return grouped(int64(math.Round(x)))
}

func (b Bytes) String() string {
	size, units := float64(b), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return rounded(size) + " " + units[0]
}

func (l Language) duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 100*time.Second:
		return l.Say("{0} s", int64(max(0, d).Round(time.Second)/time.Second))
	case d < 100*time.Minute:
		return l.Say("{0} min", int64(d.Round(time.Minute)/time.Minute))
	case d < 2*day:
		return l.Say("{0} h", int64(d.Round(time.Hour)/time.Hour))
	}
	return l.Say("{0} days", int64(d.Round(day)/day))
}

func (l Language) quote(text string) string {
	const maxRunes = 120
	var shown strings.Builder
	for i, r := range []rune(text) {
		if i == maxRunes {
			shown.WriteString("…")
			break
		}
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return l.Say("“{0}”", shown.String())
}
