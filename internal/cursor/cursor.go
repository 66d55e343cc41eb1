// Package cursor reads through bytes that cannot be trusted. A Cursor remembers its first failure and has no input
// from then on, so a decoder reads field after field and checks for an error once, at the end.
//
// Every decoder of frames and of stored records calls these methods for each field. Keep them small enough to inline.
package cursor

// Cursor is a position in some input.
type Cursor struct {
	// Buf is the input that is left. A coder that works in both directions keeps its output here when it encodes.
	Buf []byte
	// Err is the first failure. Set it with Fail.
	Err error
}

// New returns a Cursor at the start of input.
func New(input []byte) Cursor { return Cursor{Buf: input} }

// Fail drops the rest of the input and records err, unless that is nil or there has been a failure before.
func (c *Cursor) Fail(err error) {
	if c.Err == nil && err != nil {
		c.Buf, c.Err = nil, err
	}
}

// Take consumes n bytes and returns them without a copy. If n is negative or more than is left, it fails with
// short and returns nil.
func (c *Cursor) Take(n int, short error) (taken []byte) {
	if uint(n) <= uint(len(c.Buf)) {
		taken, c.Buf = c.Buf[:n:n], c.Buf[n:]
	} else if c.Err == nil {
		c.Buf, c.Err = nil, short
	}
	return taken
}
