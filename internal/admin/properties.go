package admin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
)

// Properties are named values as JSON has them. A number is a json.Number, so that a large one keeps its digits.
type Properties map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (p *Properties) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(p))
}

// PropertiesOf returns fields as JSON has them.
func PropertiesOf(fields []message.Field) (p Properties) {
	if len(fields) > 0 {
		_ = p.UnmarshalJSON(message.AppendJSON(nil, fields)) // that is always an object
	}
	return p
}

// Headers returns the properties as a binding asks for them.
func (p Properties) Headers() (h define.Headers, err error) {
	text, err := json.Marshal(p)
	if err == nil {
		err = h.UnmarshalJSON(text)
	}
	return h, err
}

// fields converts the properties in a field of the request. Whole numbers stay whole, for selectors.
func (p Properties) fields(field string) (fields []message.Field, err error) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		value := p[name]
		switch v := value.(type) {
		case nil, bool, string, int64, float64:
		case json.Number:
			if value, err = v.Int64(); err != nil {
				value, err = v.Float64()
			}
		default:
			err = Invalid(field+"."+name, "it must be a string, a number, a boolean or null")
		}
		if len(name) == 0 || len(name) > maxTextBytes {
			err = Invalid(field, "a name has 1 to %d bytes", maxTextBytes)
		}
		if err != nil {
			return nil, about(field+"."+name, err)
		}
		fields = append(fields, message.Field{Name: name, Value: value})
	}
	return fields, nil
}
