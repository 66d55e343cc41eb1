package wire

import (
	"encoding/binary"
	"iter"
	"math"
)

var (
	errMalformed = DecodeError.Errorf("a value is cut short, or its size, count or type is wrong")
	errTooMuch   = DecodeError.Errorf("a value is over the limit of %d levels or %d elements", MaxDepth, MaxElements)
)

func width(code byte) int {
	if code&wide != 0 {
		return 4
	}
	return 1
}

// contents returns what follows the size and the count of a list, a map or an array. The count is -1 if it has none.
func contents(code byte, data []byte) (count int, items []byte) {
	switch w := width(code); {
	case code == list0:
		return 0, nil
	case len(data) < 2*w:
		return -1, nil
	case w == 1:
		return int(data[1]), data[2:]
	}
	return int(min(binary.BigEndian.Uint32(data[4:]), math.MaxInt32)), data[8:]
}

// Items yields the values in a list, a map or an array, as far as they are sound, and none for any other type.
// An array's lose their descriptor.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsArray() {
			v.elements(yield)
		} else if v.IsList() || v.IsMap() {
			count, rest := contents(v[0], v[1:])
			for range count {
				var item Value
				item, rest = Next(rest)
				if item == nil || !yield(item) {
					return
				}
			}
		}
	}
}

func (v Value) elements(yield func(Value) bool) {
	count, rest := contents(v[0], v[1:])
	rest = skipDescriptors(rest)
	if len(rest) == 0 {
		return
	}
	code, rest := rest[0], rest[1:]
	for range min(count, MaxElements) {
		size := dataSize(code, rest)
		if size < 0 || !yield(append(Value{code}, rest[:size]...)) {
			return
		}
		rest = rest[size:]
	}
}

// Pairs yields the keys and values of a map.
func (v Value) Pairs() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if !v.IsMap() {
			return
		}
		count, rest := contents(v[0], v[1:])
		for range count / 2 {
			var key, value Value
			key, rest = Next(rest)
			value, rest = Next(rest)
			if value == nil || !yield(key, value) {
				return
			}
		}
	}
}

// Get returns what a map has under a string or a symbol.
func (v Value) Get(name string) Value {
	for key, value := range v.Pairs() {
		if key.Is(name) {
			return value
		}
	}
	return nil
}

// Has reports whether a field that may hold several symbols holds one.
func (v Value) Has(symbol string) bool {
	for item := range v.Items() {
		if item.Is(symbol) {
			return true
		}
	}
	return v.Is(symbol)
}

// Check looks into a value that Next has split off, and says whether all of it is sound and within the limits.
func (v Value) Check() error {
	if len(v) == 0 {
		return errMalformed
	}
	left := MaxElements
	plain := skipDescriptors(v)
	return check(plain[0], plain[1:], 1, &left)
}

func check(code byte, data []byte, depth int, left *int) error {
	switch (Value{code}).code() {
	case list8, map8, array8:
		return checkCompound(code, data, depth, left)
	case binary8, string8, symbol8, uuid, decimal128:
		return nil
	}
	if code <= list0 || code >= ubyte && code <= boolean || code == ushort || code == short ||
		code >= uint4 && code <= decimal32 || code >= ulong && code <= decimal64 {
		return nil
	}
	return errMalformed
}

func checkCompound(code byte, data []byte, depth int, left *int) error {
	count, rest := contents(code, data)
	*left -= count
	if *left < 0 || depth > MaxDepth {
		return errTooMuch
	}
	if count < 0 || code&^wide == map8 && count%2 != 0 {
		return errMalformed
	}
	var item byte
	for i := range count {
		if i == 0 || code&^wide != array8 {
			rest = skipDescriptors(rest)
			if len(rest) == 0 {
				return errMalformed
			}
			item, rest = rest[0], rest[1:]
		}
		size := dataSize(item, rest)
		if size < 0 {
			return errMalformed
		}
		if err := check(item, rest[:size], depth+1, left); err != nil {
			return err
		}
		rest = rest[size:]
	}
	if len(rest) > 0 && (count > 0 || code&^wide != array8) { // an empty array may still name its type
		return errMalformed
	}
	return nil
}
