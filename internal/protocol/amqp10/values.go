package amqp10

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/amqp10/wire"
)

// neutralValue converts a value that has been checked. What JMS has no type for becomes the nearest that holds it.
func neutralValue(v wire.Value) any {
	switch value := v.Any().(type) {
	case uint8:
		return int16(value)
	case uint16:
		return int32(value)
	case uint32:
		return int64(value)
	case uint64:
		if value > math.MaxInt64 {
			return strconv.FormatUint(value, 10)
		}
		return int64(value)
	case wire.Symbol:
		return string(value)
	case wire.Char:
		if uint32(value) > math.MaxUint16 {
			return string(rune(value))
		}
		return message.Char(value)
	case wire.Timestamp:
		return message.Time(value)
	case wire.UUID:
		return formatUUID(value)
	case wire.Value:
		return neutralCompound(v)
	default:
		return value
	}
}

func neutralCompound(v wire.Value) any {
	switch descriptor, inner := v.Described(); {
	case len(inner) < len(v) || descriptor != wire.None:
		return neutralValue(inner)
	case v.IsMap():
		return neutralFields(v)
	case v.IsList() || v.IsArray():
		items := []any{}
		for item := range v.Items() {
			items = append(items, neutralValue(item))
		}
		return items
	}
	return []byte(v[1:]) // a decimal
}

func neutralFields(v wire.Value) []message.Field {
	var fields []message.Field
	for key, value := range v.Pairs() {
		name, isText := neutralValue(key).(string)
		if !isText {
			name = string(message.AppendJSON(nil, neutralValue(key)))
		}
		fields = append(fields, message.Field{Name: name, Value: neutralValue(value)})
	}
	return fields
}

// wholeNumber reads an integer of any type, or a timestamp.
func wholeNumber(v wire.Value) (int64, bool) {
	if v == nil || v.IsList() || v.IsMap() || v.IsArray() {
		return 0, false
	}
	value := neutralValue(v)
	if at, ok := value.(message.Time); ok {
		return int64(at), true
	}
	return message.WholeNumber(value)
}

// wireValue converts a neutral value that lies at the given depth. What nests too deeply becomes null.
func wireValue(value any, depth int) any {
	switch v := value.(type) {
	case string:
		return validText(v)
	case message.Char:
		return wire.Char(v)
	case message.Time:
		return wire.Timestamp(v)
	case []message.Field:
		if depth > wire.MaxDepth {
			return nil
		}
		return wireMap(v, func(value any) any { return wireValue(value, depth+1) })
	case []any:
		if depth > wire.MaxDepth {
			return nil
		}
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = wireValue(item, depth+1)
		}
		return items
	}
	return value
}

// wireMap keeps the first of the fields with one name, since a map may have each key once.
func wireMap(fields []message.Field, convert func(any) any) wire.Map {
	pairs, seen := wire.Map{}, map[string]bool{}
	for _, f := range fields {
		if name := validText(f.Name); !seen[name] {
			pairs, seen[name] = append(pairs, name, convert(f.Value)), true
		}
	}
	return pairs
}

// simpleValue converts an application property, which may be neither a list nor a map (section 3.2.5).
func simpleValue(value any) any {
	switch value.(type) {
	case []any, []message.Field:
		return string(message.AppendJSON(nil, value))
	}
	return wireValue(value, 1)
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// JMS clients show an id that is not a string behind one of these.
const (
	uuidPrefix   = "ID:AMQP_UUID:"
	ulongPrefix  = "ID:AMQP_ULONG:"
	binaryPrefix = "ID:AMQP_BINARY:"
	stringPrefix = "ID:AMQP_STRING:" // of a string that itself starts like one of these
)

// formatID returns a message id or a correlation id as text, from which parseID gets it back.
func formatID(v wire.Value) string {
	switch id := v.Any().(type) {
	case wire.UUID:
		return uuidPrefix + formatUUID(id)
	case uint64:
		return ulongPrefix + strconv.FormatUint(id, 10)
	case []byte:
		return fmt.Sprintf("%s%X", binaryPrefix, id)
	}
	if text := v.Text(); strings.HasPrefix(text, "ID:AMQP_") {
		return stringPrefix + text
	}
	return v.Text()
}

func parseID(text string) wire.Value {
	if digits, ok := strings.CutPrefix(text, ulongPrefix); ok {
		if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return wire.Encode(n)
		}
	} else if digits, ok := strings.CutPrefix(text, uuidPrefix); ok {
		if b, err := hex.DecodeString(strings.ReplaceAll(digits, "-", "")); err == nil && len(b) == len(wire.UUID{}) {
			return wire.Encode(wire.UUID(b))
		}
	} else if digits, ok := strings.CutPrefix(text, binaryPrefix); ok {
		if b, err := hex.DecodeString(digits); err == nil {
			return wire.Encode(b)
		}
	}
	return optional(strings.TrimPrefix(text, stringPrefix))
}

func formatUUID(u wire.UUID) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// optional encodes a text, or nothing if that is empty.
func optional[T string | wire.Symbol](text T) wire.Value {
	if text == "" {
		return nil
	}
	return wire.Encode(T(validText(string(text))))
}
