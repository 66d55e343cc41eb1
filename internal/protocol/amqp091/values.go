package amqp091

import (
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
