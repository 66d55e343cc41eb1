package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Layer is some settings, each by its name and in its canonical text. That form is stored, and is comparable.
// Build one with Set.
type Layer map[string]string

// exclusive pairs the settings of which only one can be in force.
var exclusive = map[string]string{"dead_letter_queue": "dead_letter_exchange", "dead_letter_exchange": "dead_letter_queue"}

// Names returns the name of every setting, sorted.
func Names() []string { return slices.Sorted(maps.Keys(settings)) }

// ErrUnknown is wrapped by the error for a name that is no setting.
var ErrUnknown = errors.New("unknown setting")

// ValueError reports a value that its setting does not take.
type ValueError struct {
	Name, Value string
	Allowed     string // completes "it must be"
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("%s cannot be %q: it must be %s", e.Name, e.Value, e.Allowed)
}

// Set checks a setting and adds it to the layer. The value is a string, a number, a bool or a time.Duration.
func (l *Layer) Set(name string, value any) error {
	name = strings.ToLower(strings.TrimSpace(name))
	s, ok := settings[name]
	if !ok {
		return fmt.Errorf("%w %q: the settings are %s", ErrUnknown, name, strings.Join(Names(), ", "))
	}
	text, single := textOf(value)
	canonical, ok := s.parse(strings.TrimSpace(text))
	if !ok || !single {
		return &ValueError{Name: name, Value: text, Allowed: s.allowed}
	}
	if _, excluded := (*l)[exclusive[name]]; excluded {
		return errors.New("dead_letter_queue and dead_letter_exchange exclude each other: keep one")
	}
	if *l == nil {
		*l = Layer{}
	}
	(*l)[name] = canonical
	return nil
}

// UnmarshalJSON takes a number or a boolean as its text. It checks no setting: pass a user's through Set.
func (l *Layer) UnmarshalJSON(data []byte) error {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil || values == nil {
		return err
	}
	*l = Layer{}
	for name, value := range values {
		text, single := textOf(value)
		if !single {
			return &json.UnmarshalTypeError{Value: "null, list or object", Type: reflect.TypeFor[string](), Field: name}
		}
		(*l)[name] = text
	}
	return nil
}

// textOf prints a value, and reports whether it is a single one: not nil, a list or a table.
func textOf(value any) (text string, single bool) {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Float32, reflect.Float64: // without an exponent, so that a whole number reads as one
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	case reflect.Invalid, reflect.Slice, reflect.Map:
		return fmt.Sprint(value), false
	}
	return fmt.Sprint(value), true
}

// Must builds a layer from constants, and panics if one is wrong.
func Must(values map[string]any) Layer {
	var l Layer
	for name, value := range values {
		if err := l.Set(name, value); err != nil {
			panic(err)
		}
	}
	return l
}

// Decides says whether the layer has a setting, or one that excludes it.
func (l Layer) Decides(name string) bool {
	_, has := l[name]
	_, excludes := l[exclusive[name]]
	return has || excludes
}

// With returns a copy of the layer, with the settings of another in place of its own.
func (l Layer) With(over Layer) Layer {
	if len(l)+len(over) == 0 {
		return nil
	}
	merged := Layer{}
	maps.Copy(merged, l)
	for name, value := range over {
		delete(merged, exclusive[name])
		merged[name] = value
	}
	return merged
}
