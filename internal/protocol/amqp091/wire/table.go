package wire

import (
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/pabal-mq/pabal/internal/cursor"
)

// MaxDepth is how deeply tables and arrays may nest.
const MaxDepth = 100

// Table is a field table as it was encoded, without its length: for each field a short string, a tag and a
// value. Keeping the bytes keeps every type, and the order. The zero Table is empty.
type Table []byte

// Array is a field array in the same form: for each item a tag and a value.
type Array []byte

// Value is a field's value as it was encoded, tag first. The nil Value stands for an absent field.
type Value []byte

// Decimal is Digits divided by ten to the power of Scale.
type Decimal struct {
	Scale  uint8
	Digits int32
}

// takeValue consumes one value. The tags are RabbitMQ's, which differ from the standard's.
func (c *coder) takeValue() Value {
	start := c.Buf
	var tag uint8
	c.octet(&tag)
	switch tag {
	case 'V':
	case 't', 'b', 'B':
		c.take(1)
	case 's', 'u':
		c.take(2)
	case 'I', 'i', 'f':
		c.take(4)
	case 'D':
		c.take(5)
	case 'l', 'L', 'd', 'T':
		c.take(8)
	case 'S', 'x', 'A', 'F':
		c.takeLong()
	default:
		c.Fail(SyntaxError.Errorf("a field table has a value of the unknown type %q", tag))
	}
	return start[:len(start)-len(c.Buf)]
}

func (t Table) check(depth int) error { return checkValues(t, true, depth) }

// checkValues checks the contents of a table, whose values are named, or of an array.
func checkValues(b []byte, named bool, depth int) error {
	if depth > MaxDepth {
		return SyntaxError.Errorf("field tables and arrays may nest only %d deep", MaxDepth)
	}
	c := coder{Cursor: cursor.New(b), decoding: true}
	for len(c.Buf) > 0 && c.Err == nil {
		if named {
			c.takeShort()
		}
		if v := c.takeValue(); c.Err == nil && (v[0] == 'F' || v[0] == 'A') {
			c.Fail(checkValues(v[5:], v[0] == 'F', depth+1))
		}
	}
	return c.Err
}

// All yields the fields in order.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for c := (coder{Cursor: cursor.New(t), decoding: true}); len(c.Buf) > 0; {
			name := c.takeShort()
			if v := c.takeValue(); c.Err != nil || !yield(name, v) {
				return
			}
		}
	}
}

// Get returns the first field with the name, or nil.
func (t Table) Get(name string) Value {
	for n, v := range t.All() {
		if string(n) == name {
			return v
		}
	}
	return nil
}

// Without returns a copy of the table without the fields whose names drop accepts.
func (t Table) Without(drop func(name string) bool) Table {
	kept := make(Table, 0, len(t))
	for name, v := range t.All() {
		if !drop(string(name)) {
			kept = kept.Add(string(name), v)
		}
	}
	return kept
}

// Add appends a field. The value is an int, a Value, or of a type that Value.Any returns.
func (t Table) Add(name string, value any) Table {
	return Table(Array(appendShortString(t, name)).Add(value))
}

// All yields the items in order.
func (a Array) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c := (coder{Cursor: cursor.New(a), decoding: true}); len(c.Buf) > 0; {
			if v := c.takeValue(); c.Err != nil || !yield(v) {
				return
			}
		}
	}
}

// Add appends an item, as Table.Add does a field.
func (a Array) Add(value any) Array {
	switch v := value.(type) {
	case nil:
		return append(a, 'V')
	case Value:
		return append(a, v...)
	case bool:
		if v {
			return append(a, 't', 1)
		}
		return append(a, 't', 0)
	case int8:
		return append(a, 'b', byte(v))
	case int16:
		return be.AppendUint16(append(a, 's'), uint16(v))
	case int32:
		return be.AppendUint32(append(a, 'I'), uint32(v))
	case int64:
		return be.AppendUint64(append(a, 'l'), uint64(v))
	case int:
		return a.Add(int64(v))
	case float32:
		return be.AppendUint32(append(a, 'f'), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(a, 'd'), math.Float64bits(v))
	case Decimal:
		return be.AppendUint32(append(a, 'D', v.Scale), uint32(v.Digits))
	case time.Time:
		return be.AppendUint64(append(a, 'T'), uint64(v.Unix()))
	case string:
		return appendLong(append(a, 'S'), v)
	case []byte:
		return appendLong(append(a, 'x'), v)
	case Array:
		return appendLong(append(a, 'A'), v)
	case Table:
		return appendLong(append(a, 'F'), v)
	}
	panic(fmt.Sprintf("wire: %T is not a field type", value))
}

// Any returns the value as nil, bool, int8, int16, int32, int64, float32, float64, Decimal, time.Time, string,
// []byte, Array or Table. An unsigned number becomes the next wider signed one.
func (v Value) Any() any {
	if v == nil {
		return nil
	}
	switch b := []byte(v[1:]); v[0] {
	case 't':
		return b[0] != 0
	case 'b':
		return int8(b[0])
	case 'B':
		return int16(b[0])
	case 's':
		return int16(be.Uint16(b))
	case 'u':
		return int32(be.Uint16(b))
	case 'I':
		return int32(be.Uint32(b))
	case 'i':
		return int64(be.Uint32(b))
	case 'l', 'L':
		return int64(be.Uint64(b))
	case 'f':
		return math.Float32frombits(be.Uint32(b))
	case 'd':
		return math.Float64frombits(be.Uint64(b))
	case 'D':
		return Decimal{b[0], int32(be.Uint32(b[1:]))}
	case 'T':
		return time.Unix(int64(be.Uint64(b)), 0)
	case 'S':
		return string(b[4:])
	case 'x':
		return b[4:]
	case 'A':
		return Array(b[4:])
	case 'F':
		return Table(b[4:])
	}
	return nil
}

// Int returns the value if it is an integer of any width.
func (v Value) Int() (int64, bool) {
	switch n := v.Any().(type) {
	case int8:
		return int64(n), true
	case int16:
		return int64(n), true
	case int32:
		return int64(n), true
	case int64:
		return n, true
	}
	return 0, false
}

// Text returns the value if it is a string.
func (v Value) Text() (string, bool) {
	s, ok := v.Any().(string)
	return s, ok
}

// Table returns the value if it is a table, and else an empty one.
func (v Value) Table() Table {
	t, _ := v.Any().(Table)
	return t
}

// Array returns the value if it is an array, and else an empty one.
func (v Value) Array() Array {
	a, _ := v.Any().(Array)
	return a
}
