package amqp091

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091/wire"
)

func neutralFields(t wire.Table) []message.Field {
	var fields []message.Field
	for name, v := range t.All() {
		fields = append(fields, message.Field{Name: string(name), Value: neutralValue(v)})
	}
	return fields
}

func neutralValue(v wire.Value) any {
	switch value := v.Any().(type) {
	case wire.Decimal:
		return float64(value.Digits) / math.Pow10(int(value.Scale))
	case time.Time:
		return message.Time(value.UnixMilli())
	case wire.Table:
		return neutralFields(value)
	case wire.Array:
		items := []any{}
		for item := range value.All() {
			items = append(items, neutralValue(item))
		}
		return items
	default:
		return value
	}
}

// wireTable encodes the fields of a table at the given depth. It leaves out those whose names do not fit.
func wireTable(fields []message.Field, depth int) wire.Table {
	var t wire.Table
	for _, f := range fields {
		if len(f.Name) <= wire.MaxShortBytes {
			t = t.Add(f.Name, wireValue(f.Value, depth))
		}
	}
	return t
}

// wireValue converts a value that lies at the given depth. What nests too deeply becomes void.
func wireValue(value any, depth int) any {
	switch v := value.(type) {
	case message.Char:
		return string(rune(v))
	case message.Time:
		return time.UnixMilli(int64(v))
	case []message.Field:
		if depth == wire.MaxDepth {
			return nil
		}
		return wireTable(v, depth+1)
	case []any:
		if depth == wire.MaxDepth {
			return nil
		}
		var items wire.Array
		for _, item := range v {
			items = items.Add(wireValue(item, depth+1))
		}
		return items
	default:
		return v
	}
}

// appendJSON appends a neutral value. Fields keep their order, and bytes are in base64.
func appendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case message.Char:
		return appendJSON(dst, string(rune(v)))
	case []message.Field:
		dst = append(dst, '{')
		for i, f := range v {
			dst = appendJSON(append(appendJSON(appendComma(dst, i), f.Name), ':'), f.Value)
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			dst = appendJSON(appendComma(dst, i), item)
		}
		return append(dst, ']')
	}
	text, err := json.Marshal(value)
	if err != nil { // JSON has no number for NaN and the infinities
		return fmt.Appendf(dst, `"%v"`, value)
	}
	return append(dst, text...)
}

func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}
