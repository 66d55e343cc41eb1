package route

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
)

// HeaderMatch is what a binding on a headers exchange asks of a message's properties. With no fields it
// matches every message, or with Any none.
type HeaderMatch struct {
	Any    bool            // one field is enough; otherwise all are needed
	Fields []message.Field // a nil value asks only that the property is there
}

func (h *HeaderMatch) matches(m *message.Message, codecs message.Codecs) bool {
	for _, want := range h.Fields {
		got, present := codecs.Property(m, want.Name)
		if fits := present && (want.Value == nil || equal(want.Value, got)); fits == h.Any {
			return fits
		}
	}
	return !h.Any
}

// equal compares two neutral values whatever their width on the wire, which client libraries choose freely.
func equal(a, b any) bool {
	if x, ok := integer(a); ok {
		y, ok := integer(b)
		return ok && x == y
	}
	if x, ok := float(a); ok {
		y, ok := float(b)
		return ok && x == y
	}
	switch a := a.(type) {
	case []byte:
		return sameText(a, b)
	case string:
		return sameText(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case []message.Field:
		b, ok := b.([]message.Field)
		return ok && slices.EqualFunc(a, b, func(x, y message.Field) bool {
			return x.Name == y.Name && equal(x.Value, y.Value)
		})
	}
	return a == b
}

func sameText[T string | []byte](a T, b any) bool {
	switch b := b.(type) {
	case string:
		return string(a) == b
	case []byte:
		return string(a) == string(b)
	}
	return false
}

func integer(v any) (int64, bool) {
	switch v := v.(type) {
	case int8:
		return int64(v), true
	case int16:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	}
	return 0, false
}

func float(v any) (float64, bool) {
	switch v := v.(type) {
	case float32:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}
