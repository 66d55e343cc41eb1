package wire

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/pabal-mq/pabal/internal/cursor"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/mutf8"
)

// Properties, and the bodies of map and stream messages, are made of typed values:
//
//	map    count:i32 (size:u16 name value)...    a negative count is null
//	list   count:i32 value...
//	value  tag:u8 bytes
const (
	tagNull      = 0
	tagBool      = 1
	tagByte      = 2
	tagChar      = 3
	tagShort     = 4
	tagInt       = 5
	tagLong      = 6
	tagDouble    = 7
	tagFloat     = 8
	tagString    = 9 // size:u16
	tagBytes     = 10
	tagMap       = 11
	tagList      = 12
	tagBigString = 13 // size:i32
)

// MaxValues bounds the values that are decoded from one map or stream, nested ones included. A decoded value
// takes many times the memory of its bytes.
const MaxValues = 1 << 20

var errTooManyValues = fmt.Errorf("more than %d values", MaxValues)

var fixedSizes = [...]int{tagBool: 1, tagByte: 1, tagChar: 2, tagShort: 2, tagInt: 4, tagLong: 8, tagDouble: 8, tagFloat: 4}

// values decodes typed values.
type values struct {
	coder
	seen int
}

func newValues(b []byte) values { return values{coder: coder{Cursor: cursor.New(b), decoding: true}} }

func (v *values) size32() int { return int(int32(binary.BigEndian.Uint32(v.fixed(4)))) }

func (v *values) name() Text { return v.take(int(binary.BigEndian.Uint16(v.fixed(2)))) }

// scalar consumes a value that is neither a map nor a list, and returns its bytes.
func (v *values) scalar(tag byte) []byte {
	switch {
	case int(tag) < len(fixedSizes):
		return v.fixed(fixedSizes[tag])
	case tag == tagString:
		return v.name()
	case tag == tagBytes || tag == tagBigString:
		return v.take(v.size32())
	}
	v.Fail(fmt.Errorf("unknown type of value %d", tag))
	return nil
}

// each calls item for each entry of a map or a list.
func (v *values) each(item func()) {
	if !v.descend() {
		return
	}
	for n := v.size32(); n > 0 && v.Err == nil; n-- {
		item()
	}
	v.depth--
}

func (v *values) skip() {
	switch tag := v.fixed(1)[0]; tag {
	case tagMap:
		v.each(func() { v.name(); v.skip() })
	case tagList:
		v.each(v.skip)
	default:
		v.scalar(tag)
	}
}

func (v *values) fields() []message.Field {
	fields := []message.Field{}
	v.each(func() { fields = append(fields, message.Field{Name: v.name().String(), Value: v.value()}) })
	return fields
}

func (v *values) value() any {
	v.seen++
	if v.seen > MaxValues {
		v.Fail(errTooManyValues)
	}
	switch tag := v.fixed(1)[0]; tag {
	case tagMap:
		return v.fields()
	case tagList:
		list := []any{}
		v.each(func() { list = append(list, v.value()) })
		return list
	default:
		return scalarValue(tag, v.scalar(tag))
	}
}

func scalarValue(tag byte, b []byte) any {
	switch tag {
	case tagBool:
		return b[0] != 0
	case tagByte:
		return int8(b[0])
	case tagChar:
		return message.Char(binary.BigEndian.Uint16(b))
	case tagShort:
		return int16(binary.BigEndian.Uint16(b))
	case tagInt:
		return int32(binary.BigEndian.Uint32(b))
	case tagLong:
		return int64(binary.BigEndian.Uint64(b))
	case tagDouble:
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	case tagFloat:
		return math.Float32frombits(binary.BigEndian.Uint32(b))
	case tagString, tagBigString:
		return Text(b).String()
	case tagBytes:
		return b
	}
	return nil
}

// CheckMap says whether b is a typed map or empty, without taking memory.
func CheckMap(b []byte) error {
	if len(b) == 0 {
		return nil
	}
	v := newValues(b)
	v.each(func() { v.name(); v.skip() })
	return v.Err
}

// DecodeMap decodes a typed map.
func DecodeMap(b []byte) ([]message.Field, error) {
	if len(b) == 0 {
		return nil, nil
	}
	v := newValues(b)
	fields := v.fields()
	return fields, v.Err
}

// Lookup finds one entry of a typed map, and decodes no other.
func Lookup(b []byte, name string) (value any, ok bool) {
	if len(b) == 0 {
		return nil, false
	}
	v := newValues(b)
	v.depth = 1
	for n := v.size32(); n > 0 && v.Err == nil; n-- {
		if found := v.name(); string(found) == name || len(found) > len(name) && string(mutf8.Decode(found)) == name {
			value = v.value()
			return value, v.Err == nil
		}
		v.skip()
	}
	return nil, false
}

// AppendMap appends a typed map to dst. Values have the types of message.Neutral.
func AppendMap(dst []byte, fields []message.Field) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(fields)))
	for _, f := range fields {
		dst = appendValue(appendName(dst, NewText(f.Name)), f.Value)
	}
	return dst
}

func appendName(dst []byte, name Text) []byte {
	name = name.clip()
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(name))), name...)
}

func appendString(dst, s []byte) []byte {
	if len(s) <= math.MaxInt16 {
		return appendName(append(dst, tagString), s)
	}
	return appendSized(append(dst, tagBigString), s)
}

func appendSized(dst, b []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(b))), b...)
}

func appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendString(dst, NewText(v))
	case []byte:
		return appendSized(append(dst, tagBytes), v)
	case []message.Field:
		return AppendMap(append(dst, tagMap), v)
	case []any:
		dst = binary.BigEndian.AppendUint32(append(dst, tagList), uint32(len(v)))
		for _, item := range v {
			dst = appendValue(dst, item)
		}
		return dst
	}
	return appendFixed(dst, value)
}

func appendFixed(dst []byte, value any) []byte {
	be := binary.BigEndian
	switch v := value.(type) {
	case bool:
		if v {
			return append(dst, tagBool, 1)
		}
		return append(dst, tagBool, 0)
	case int8:
		return append(dst, tagByte, byte(v))
	case message.Char:
		return be.AppendUint16(append(dst, tagChar), uint16(v))
	case int16:
		return be.AppendUint16(append(dst, tagShort), uint16(v))
	case int32:
		return be.AppendUint32(append(dst, tagInt), uint32(v))
	case int64:
		return be.AppendUint64(append(dst, tagLong), uint64(v))
	case message.Time:
		return be.AppendUint64(append(dst, tagLong), uint64(v))
	case float32:
		return be.AppendUint32(append(dst, tagFloat), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(dst, tagDouble), math.Float64bits(v))
	}
	return append(dst, tagNull)
}

// ForJava returns a typed map as ActiveMQ's Java client needs it. That client writes string values in modified
// UTF-8 but reads those of the outermost map as UTF-8, which would turn each emoji into U+FFFD. Nearly always
// there is nothing to change, and the result is b itself.
func ForJava(b []byte) []byte {
	if len(b) < 4 || !mutf8.MayBeModified(b) {
		return b
	}
	out := append(make([]byte, 0, len(b)), b[:4]...)
	v := newValues(b)
	v.each(func() {
		out = appendName(out, v.name())
		before := v.Buf
		if len(before) > 0 && (before[0] == tagString || before[0] == tagBigString) {
			out = appendString(out, mutf8.Decode(v.scalar(v.fixed(1)[0])))
			return
		}
		v.skip()
		out = append(out, before[:len(before)-len(v.Buf)]...)
	})
	if v.Err != nil {
		return b
	}
	return out
}
