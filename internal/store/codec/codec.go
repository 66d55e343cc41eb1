// Package codec turns batches and messages into bytes, for the stores that keep bytes.
//
// Numbers are varints, and byte strings have their length before them. What may grow in a later version is a
// list of tagged fields:
//
//	field = tag | length | value
//
// A reader skips a field whose tag is odd and unknown. An unknown even tag is ErrNewer, because that field
// changes the meaning of the rest.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/pabal-mq/pabal/internal/cursor"
)

var (
	// ErrMalformed marks bytes that no version wrote.
	ErrMalformed = errors.New("malformed record")
	// ErrNewer marks bytes that only a later version can read.
	ErrNewer = errors.New("written by a newer version of Pabal")
)

// AppendUints appends numbers.
func AppendUints(buf []byte, values ...uint64) []byte {
	for _, v := range values {
		buf = binary.AppendUvarint(buf, v)
	}
	return buf
}

// AppendBytes appends a byte string.
func AppendBytes[T string | []byte](buf []byte, value T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(value))), value...)
}

// Bit returns 1 for true and 0 for false.
func Bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// BeginField starts a field. The caller appends its value, then calls EndField with start.
func BeginField(buf []byte, tag uint64) (_ []byte, start int) {
	buf = append(binary.AppendUvarint(buf, tag), 0)
	return buf, len(buf)
}

// EndField writes the length of the value that began at start.
func EndField(buf []byte, start int) []byte {
	var scratch [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(scratch[:0], uint64(len(buf)-start))
	return slices.Replace(buf, start-1, start, length...)
}

// Decoder reads values from bytes. After its first failure it returns zeros, so it is checked once, at the end.
type Decoder struct {
	in cursor.Cursor
}

// NewDecoder returns a decoder of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{in: cursor.New(data)} }

// Err returns the first failure.
func (d *Decoder) Err() error { return d.in.Err }

// More reports whether any bytes are left.
func (d *Decoder) More() bool { return len(d.in.Buf) > 0 }

// Rest consumes and returns all that is left.
func (d *Decoder) Rest() []byte {
	rest := d.in.Buf
	d.in.Buf = nil
	return rest
}

// Fail stops the decoder with an error, unless that is nil.
func (d *Decoder) Fail(err error) { d.in.Fail(err) }

// Uint reads a number.
func (d *Decoder) Uint() uint64 {
	if data := d.in.Buf; len(data) > 0 && data[0] < 0x80 {
		d.in.Buf = data[1:]
		return uint64(data[0])
	}
	v, n := binary.Uvarint(d.in.Buf)
	if n <= 0 {
		d.Fail(ErrMalformed)
		return 0
	}
	d.in.Buf = d.in.Buf[n:]
	return v
}

// Int reads a number that binary.AppendVarint wrote.
func (d *Decoder) Int() int64 {
	v := d.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the number of the items that follow, each of which takes at least a byte.
func (d *Decoder) Count() int {
	n := d.Uint()
	if n > uint64(len(d.in.Buf)) {
		d.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// Bytes reads a byte string, without copying it. An empty one is nil.
func (d *Decoder) Bytes() []byte {
	n := d.Count()
	if n == 0 {
		return nil
	}
	return d.in.Take(n, ErrMalformed)
}

// Fields reads fields to the end. For each it calls read, during which the decoder ends where the value does.
// read reports whether it knows the tag.
func (d *Decoder) Fields(read func(tag uint64) (known bool)) {
	for d.More() {
		tag, value := d.Uint(), d.Bytes()
		if d.in.Err != nil {
			return
		}
		rest := d.in.Buf
		d.in.Buf = value
		switch known := read(tag); {
		case known && d.More():
			d.Fail(ErrMalformed)
		case !known && tag%2 == 0:
			d.Fail(fmt.Errorf("%w (required field %d)", ErrNewer, tag))
		}
		if d.in.Err == nil {
			d.in.Buf = rest
		}
	}
}
