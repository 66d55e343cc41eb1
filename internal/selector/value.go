package selector

import (
	"math"

	"github.com/pabal-mq/pabal/internal/message"
)

// kind is the type of a value. The numeric kinds come last, in the order in which Java promotes them.
type kind uint8

const (
	unknownKind kind = iota // SQL's NULL
	opaqueKind              // bytes, a list or a table: it is there, but equal to nothing
	boolKind
	stringKind
	intKind
	longKind
	floatKind
	doubleKind
)

// value is the result of an expression. It is not an interface, so that making one does not allocate.
type value struct {
	kind kind
	bits int64 // an integer; the bits of a float64; 1 for true
	text string
}

var unknown value

func boolean(b bool) value {
	if b {
		return value{kind: boolKind, bits: 1}
	}
	return value{kind: boolKind}
}

func text(s string) value { return value{kind: stringKind, text: s} }

// exact returns an int or a long. An int wraps round at 32 bits.
func exact(k kind, n int64) value {
	if k == intKind {
		n = int64(int32(n))
	}
	return value{kind: k, bits: n}
}

// approximate returns a float or a double. A float is rounded to 32 bits.
func approximate(k kind, f float64) value {
	if k == floatKind {
		f = float64(float32(f))
	}
	return value{kind: k, bits: int64(math.Float64bits(f))}
}

// valueOf converts the value of a property.
func valueOf(property any) value {
	switch v := property.(type) {
	case nil:
		return unknown
	case string:
		return text(v)
	case bool:
		return boolean(v)
	case int8:
		return exact(intKind, int64(v))
	case int16:
		return exact(intKind, int64(v))
	case int32:
		return exact(intKind, int64(v))
	case int64:
		return exact(longKind, v)
	case message.Time:
		return exact(longKind, int64(v))
	case float32:
		return approximate(floatKind, float64(v))
	case float64:
		return approximate(doubleKind, v)
	}
	return value{kind: opaqueKind}
}

func (v value) isUnknown() bool { return v.kind == unknownKind }
func (v value) isTrue() bool    { return v.kind == boolKind && v.bits != 0 }
func (v value) isNumber() bool  { return v.kind >= intKind }

// promoted returns a number as Java converts it to a float or a double.
func (v value) promoted(to kind) float64 {
	switch {
	case v.kind >= floatKind:
		return math.Float64frombits(uint64(v.bits))
	case to == floatKind:
		return float64(float32(v.bits))
	}
	return float64(v.bits)
}
