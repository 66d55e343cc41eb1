package wire

import (
	"github.com/pabal-mq/pabal/internal/cursor"
)

// Method is a pointer to one of this package's method structs, or the ID of a method without arguments.
type Method interface {
	id() ID
	fields(*coder)
}

// IDOf returns which method m is.
func IDOf(m Method) ID { return m.id() }

// Decoder decodes the methods of one connection. It reuses the two that come with every message, so a Method
// is valid only until the next call. The zero value is ready.
type Decoder struct {
	coder   coder
	publish BasicPublish
	ack     BasicAck
}

// Decode decodes the payload of a method frame.
func (d *Decoder) Decode(payload []byte) (Method, error) {
	c := &d.coder
	*c = coder{Cursor: cursor.New(payload), decoding: true}
	var id ID
	c.long((*uint32)(&id))
	if c.Err != nil {
		return nil, c.Err
	}
	m := d.blank(id)
	if m == nil {
		return nil, NotImplemented.Errorf("%v is not supported", id)
	}
	m.fields(c)
	left := len(c.Buf)
	c.Buf = nil // the payload lies in a buffer that an idle connection gives up
	if c.Err != nil {
		return nil, c.Err
	}
	if left > 0 {
		return nil, FrameError.Errorf("%d bytes follow the arguments of %v", left, id)
	}
	return m, nil
}

func (d *Decoder) blank(id ID) Method {
	switch id {
	case d.publish.id():
		return &d.publish
	case d.ack.id():
		return &d.ack
	}
	switch known, ok := methods[id]; {
	case !ok:
		return nil
	case known.blank == nil:
		return id
	default:
		return known.blank()
	}
}

// AppendMethod appends a method frame.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	c := beginMethod(dst, channel, m.id())
	m.fields(&c)
	return c.endMethod(len(dst))
}

// Append is AppendMethod without its allocations.
func (m *BasicDeliver) Append(dst []byte, channel uint16) []byte {
	c := beginMethod(dst, channel, m.id())
	m.fields(&c)
	return c.endMethod(len(dst))
}

// Append is AppendMethod without its allocations.
func (m *BasicAck) Append(dst []byte, channel uint16) []byte {
	c := beginMethod(dst, channel, m.id())
	m.fields(&c)
	return c.endMethod(len(dst))
}

func beginMethod(dst []byte, channel uint16, id ID) coder {
	return coder{Cursor: cursor.New(be.AppendUint32(AppendFrameStart(dst, MethodFrame, channel, 0), uint32(id)))}
}

// endMethod fills in the size of the frame that begins at start, and ends it.
func (c *coder) endMethod(start int) []byte {
	be.PutUint32(c.Buf[start+3:], uint32(len(c.Buf)-start-FrameStartBytes))
	return append(c.Buf, FrameEnd)
}
