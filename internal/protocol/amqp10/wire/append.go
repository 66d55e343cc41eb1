package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Map is keys and values in turn.
type Map []any

// Described is a value with a descriptor.
type Described struct {
	Descriptor Descriptor
	Value      any
}

// Encode is Append to nothing.
func Encode(value any) Value { return Append(nil, value) }

// Append appends one of the types that Value.Any returns, a Composite, a Described, a Map, a list as []any or an
// array as []Symbol.
func Append(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, null)
	case Value:
		if v == nil {
			return append(dst, null)
		}
		return append(dst, v...)
	case bool:
		if v {
			return append(dst, isTrue)
		}
		return append(dst, isFalse)
	case string:
		return append(appendSize(dst, string8, len(v)), v...)
	case Symbol:
		return append(appendSize(dst, symbol8, len(v)), v...)
	case []byte:
		return append(appendSize(dst, binary8, len(v)), v...)
	case UUID:
		return append(append(dst, uuid), v[:]...)
	case Composite:
		return AppendComposite(dst, v)
	case Described:
		return Append(AppendDescriptor(dst, v.Descriptor), v.Value)
	case []any:
		return appendCompound(dst, list8, v)
	case Map:
		return appendCompound(dst, map8, v)
	case []Symbol:
		start := len(dst)
		dst = append(startCompound(dst, array8), symbol8+wide)
		for _, s := range v {
			dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
		}
		return endCompound(dst, start, len(v))
	}
	return appendNumber(dst, value)
}

func appendNumber(dst []byte, value any) []byte {
	switch v := value.(type) {
	case uint8:
		return append(dst, ubyte, v)
	case uint16:
		return binary.BigEndian.AppendUint16(append(dst, ushort), v)
	case uint32:
		return appendUint(dst, v)
	case uint64:
		return binary.BigEndian.AppendUint64(append(dst, ulong), v)
	case int8:
		return append(dst, sbyte, byte(v))
	case int16:
		return binary.BigEndian.AppendUint16(append(dst, short), uint16(v))
	case int32:
		return binary.BigEndian.AppendUint32(append(dst, int4), uint32(v))
	case int64:
		return binary.BigEndian.AppendUint64(append(dst, long), uint64(v))
	case float32:
		return binary.BigEndian.AppendUint32(append(dst, float), math.Float32bits(v))
	case float64:
		return binary.BigEndian.AppendUint64(append(dst, double), math.Float64bits(v))
	case Char:
		return binary.BigEndian.AppendUint32(append(dst, char), uint32(v))
	case Timestamp:
		return binary.BigEndian.AppendUint64(append(dst, timestamp), uint64(v))
	}
	panic(fmt.Sprintf("AMQP 1.0 has no type for a %T", value))
}

func appendUint(dst []byte, n uint32) []byte {
	if n <= math.MaxUint8 {
		return append(dst, smallUint, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, uint4), n)
}

// AppendTag appends a delivery tag that is made of a number.
func AppendTag(dst []byte, n uint32) Value {
	return binary.BigEndian.AppendUint32(append(dst, binary8, 4), n)
}

func appendSize(dst []byte, code byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(dst, code, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, code+wide), uint32(size))
}

// AppendDescriptor starts a described value.
func AppendDescriptor(dst []byte, d Descriptor) []byte {
	if d <= math.MaxUint8 {
		return append(dst, described, smallUlong, byte(d))
	}
	return binary.BigEndian.AppendUint64(append(dst, described, ulong), uint64(d))
}

func appendCompound(dst []byte, code byte, items []any) []byte {
	start := len(dst)
	dst = startCompound(dst, code)
	for _, item := range items {
		dst = Append(dst, item)
	}
	return endCompound(dst, start, len(items))
}

func startCompound(dst []byte, code byte) []byte {
	return append(dst, code+wide, 0, 0, 0, 0, 0, 0, 0, 0)
}

// endCompound fills in the size and the count of the value at start.
func endCompound(dst []byte, start, count int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-5))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(count))
	return dst
}
