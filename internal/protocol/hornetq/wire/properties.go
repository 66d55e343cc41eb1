package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"

	"github.com/pabal-mq/pabal/internal/cursor"
	"github.com/pabal-mq/pabal/internal/message"
)

// The types of a value.
const (
	nullValue   = 0
	boolValue   = 2
	byteValue   = 3
	bytesValue  = 4
	shortValue  = 5
	intValue    = 6
	longValue   = 7
	floatValue  = 8
	doubleValue = 9
	stringValue = 10
	charValue   = 11
)

var fixedBytes = [...]int{
	boolValue: 1, byteValue: 1, shortValue: 2, intValue: 4, longValue: 8, floatValue: 4, doubleValue: 8, charValue: 2,
}

// Value is an encoded value: its type, and then its bytes.
type Value []byte

// value reads a value.
func (c *Coder) value() Value {
	start := c.Buf
	var kind byte
	c.byte(&kind)
	switch {
	case kind == nullValue:
	case kind == bytesValue || kind == stringValue:
		c.bytes(new([]byte))
	case int(kind) < len(fixedBytes) && fixedBytes[kind] > 0:
		c.take(fixedBytes[kind])
	default:
		c.Fail(fmt.Errorf("a value has the unknown type %d", kind))
	}
	if c.Err != nil {
		return nil
	}
	return start[:len(start)-len(c.Buf)]
}

// Any returns the value as one of message.Neutral's types.
func (v Value) Any() any {
	if len(v) == 0 {
		return nil
	}
	switch b := v[1:]; v[0] {
	case boolValue:
		return b[0] != 0
	case byteValue:
		return int8(b[0])
	case shortValue:
		return int16(binary.BigEndian.Uint16(b))
	case charValue:
		return message.Char(binary.BigEndian.Uint16(b))
	case intValue:
		return int32(binary.BigEndian.Uint32(b))
	case longValue:
		return int64(binary.BigEndian.Uint64(b))
	case floatValue:
		return math.Float32frombits(binary.BigEndian.Uint32(b))
	case doubleValue:
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	case bytesValue:
		return []byte(b[4:])
	case stringValue:
		return Text(b[4:]).String()
	}
	return nil
}

// AppendValue appends one of message.Neutral's types. Core has no lists and no nested maps, so those become JSON text.
func AppendValue(dst []byte, value any) Value {
	be := binary.BigEndian
	switch v := value.(type) {
	case nil:
		return append(dst, nullValue)
	case bool:
		if v {
			return append(dst, boolValue, 1)
		}
		return append(dst, boolValue, 0)
	case int8:
		return append(dst, byteValue, byte(v))
	case int16:
		return be.AppendUint16(append(dst, shortValue), uint16(v))
	case message.Char:
		return be.AppendUint16(append(dst, charValue), uint16(v))
	case int32:
		return be.AppendUint32(append(dst, intValue), uint32(v))
	case int64:
		return be.AppendUint64(append(dst, longValue), uint64(v))
	case message.Time:
		return AppendValue(dst, int64(v))
	case float32:
		return be.AppendUint32(append(dst, floatValue), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(dst, doubleValue), math.Float64bits(v))
	case []byte:
		return append(be.AppendUint32(append(dst, bytesValue), uint32(len(v))), v...)
	case string:
		return appendSized(append(dst, stringValue), v)
	}
	return AppendValue(dst, string(message.AppendJSON(nil, value)))
}

// appendSized appends a Text and its size.
func appendSized(dst []byte, s string) []byte {
	start := len(dst)
	dst = appendText(append(dst, 0, 0, 0, 0), s)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// Properties is named values, encoded one after another.
type Properties struct {
	count   int32
	entries []byte
}

func (c *Coder) properties(p *Properties) {
	if !c.present(p.count > 0) {
		return
	}
	c.int32(&p.count)
	if !c.reading {
		c.Buf = append(c.Buf, p.entries...)
		return
	}
	start := c.Buf
	for i := int32(0); i < p.count && c.Err == nil; i++ {
		c.text(new(Text))
		c.value()
	}
	p.entries = start[:len(start)-len(c.Buf)]
	if c.Err != nil || p.count < 0 {
		*p = Properties{}
	}
}

// All yields the names and values in their order.
func (p Properties) All() iter.Seq2[Text, Value] {
	return func(yield func(Text, Value) bool) {
		c := Coder{state: state{Cursor: cursor.New(p.entries), reading: true}}
		for len(c.Buf) > 0 {
			var name Text
			c.text(&name)
			if !yield(name, c.value()) {
				return
			}
		}
	}
}

// Get returns the value with a name, or nil.
func (p Properties) Get(name string) Value {
	for key, value := range p.All() {
		if key.Is(name) {
			return value
		}
	}
	return nil
}

// Fields decodes all the values.
func (p Properties) Fields() (fields []message.Field) {
	for name, value := range p.All() {
		fields = append(fields, message.Field{Name: name.String(), Value: value.Any()})
	}
	return fields
}

// Reset empties properties that were built with Add and Put, and keeps their memory unless it is much.
func (p *Properties) Reset() {
	const keptBytes = 16 << 10
	p.count, p.entries = 0, p.entries[:0]
	if cap(p.entries) > keptBytes {
		p.entries = nil
	}
}

// Add appends a value that is encoded already.
func (p *Properties) Add(name Text, v Value) {
	p.entries = append(append(binary.BigEndian.AppendUint32(p.entries, uint32(len(name))), name...), v...)
	p.count++
}

// Put appends a value.
func (p *Properties) Put(name string, value any) {
	p.entries = AppendValue(appendSized(p.entries, name), value)
	p.count++
}
