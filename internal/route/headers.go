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

// lookups remembers what has been looked up in one message, since an exchange's bindings mostly ask for the same few.
type lookups struct{ seen []property }

type property struct {
	name    string
	value   any
	present bool
}

func (p *lookups) get(m *message.Message, codecs message.Codecs, name string) (value any, present bool) {
	const maxSeen = 16
	for i := range p.seen {
		if s := &p.seen[i]; s.name == name {
			return s.value, s.present
		}
	}
	value, present = codecs.Property(m, name)
	if len(p.seen) < maxSeen {
		p.seen = append(p.seen, property{name, value, present})
	}
	return value, present
}

func (p *lookups) reset() {
	clear(p.seen)
	p.seen = p.seen[:0]
}

func (h *HeaderMatch) matches(m *message.Message, codecs message.Codecs, known *lookups) bool {
	for _, want := range h.Fields {
		got, present := known.get(m, codecs, want.Name)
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
