package wire

import (
	"encoding/binary"
	"errors"

	"github.com/pabal-mq/pabal/internal/cursor"
)

var errShort = errors.New("it ends before its last field")

// Coder reads or writes the fields of one packet after another. After a failure it reads only zeros.
type Coder struct {
	state

	// The frequent packets, which would otherwise be allocated.
	send  Send
	ack   Ack
	chunk Chunk
}

type state struct {
	cursor.Cursor
	start   int // of the frame that is being written
	reading bool
	kind    Type
	version Version
}

func reader(data []byte) *Coder { return &Coder{state: state{Cursor: cursor.New(data), reading: true}} }
func writer(dst []byte) *Coder  { return &Coder{state: state{Cursor: cursor.New(dst)}} }

// take reads n bytes. It returns nil if they are not there.
func (c *Coder) take(n int) []byte { return c.Take(n, errShort) }

// more says whether to go on with fields that older clients leave off the end.
func (c *Coder) more() bool { return !c.reading || len(c.Buf) > 0 }

func (c *Coder) byte(v *byte) {
	if !c.reading {
		c.Buf = append(c.Buf, *v)
	} else if b := c.take(1); b != nil {
		*v = b[0]
	}
}

func (c *Coder) bool(v *bool) {
	var b byte
	if *v {
		b = 1
	}
	c.byte(&b)
	if c.reading {
		*v = b != 0
	}
}

func (c *Coder) int32(v *int32) {
	if !c.reading {
		c.Buf = binary.BigEndian.AppendUint32(c.Buf, uint32(*v))
	} else if b := c.take(4); b != nil {
		*v = int32(binary.BigEndian.Uint32(b))
	}
}

func (c *Coder) int64(v *int64) {
	if !c.reading {
		c.Buf = binary.BigEndian.AppendUint64(c.Buf, uint64(*v))
	} else if b := c.take(8); b != nil {
		*v = int64(binary.BigEndian.Uint64(b))
	}
}

// raw codes bytes whose number, if they are read, is n.
func (c *Coder) raw(v *[]byte, n int) {
	if c.reading {
		*v = c.take(n)
	} else {
		c.Buf = append(c.Buf, *v...)
	}
}

func (c *Coder) bytes(v *[]byte) {
	n := int32(len(*v))
	c.int32(&n)
	c.raw(v, int(n))
}

// present codes the flag in front of a field that may be null.
func (c *Coder) present(is bool) bool {
	c.bool(&is)
	return is
}

// optional codes a field that may be null.
func optional[T any](c *Coder, v **T, code func(*T)) {
	if c.more() && c.present(*v != nil) {
		if c.reading {
			*v = new(T)
		}
		code(*v)
	}
}

// list codes a count and the items, each of which takes at least one byte.
func list[T any](c *Coder, v *[]T, code func(*T)) {
	n := int32(len(*v))
	c.int32(&n)
	for i := 0; i < int(n) && c.Err == nil; i++ {
		if c.reading {
			*v = append(*v, *new(T))
		}
		code(&(*v)[i])
	}
}

// correlation codes the id that ends a send or an answer from version 130 on.
func (c *Coder) correlation(v *int64) {
	if c.version >= Correlated && c.more() {
		c.int64(v)
	} else if c.reading {
		*v = NoCorrelation
	}
}
