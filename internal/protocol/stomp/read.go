package stomp

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
	"github.com/pabal-mq/pabal/internal/protocol/stomp/wire"
)

// frame is the one that the reader is handling. Its strings pin its whole head, so one that is kept is cloned.
type frame struct {
	command string
	wire.Headers
	body  []byte
	sized bool // it has a content-length
	owned bool // body is not the reader's buffer
}

// refusal is a fault of the client's, which an ERROR frame explains.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (c *connection) readFrame() error {
	f := &c.frame
	*f = frame{Headers: f.Headers[:0]}
	head, err := c.readHead()
	if err != nil {
		return err
	}
	f.command, f.Headers, err = wire.ParseHead(head, c.version, f.Headers)
	if err != nil {
		return refusal{err}
	}
	limit := wire.MaxHeadBytes
	if c.conn != nil && f.command == "SEND" {
		limit = c.server.MaxMessageBytes
	}
	_, f.sized = f.Lookup("content-length")
	if !f.sized {
		return c.readUntilNUL(limit)
	}
	size, err := f.number(0, 0, math.MaxInt64, "content-length")
	if err != nil {
		return err
	}
	if size > int64(limit) {
		return errTooLarge(limit)
	}
	return c.readSized(int(size))
}

func errTooLarge(limit int) error {
	return refusef("a body is over the limit of %d bytes: for a SEND, raise max_message_size", limit)
}

// input returns all that is buffered, and waits until that is more than n bytes.
func (c *connection) input(n int) ([]byte, error) {
	if _, err := c.In.Peek(n + 1); err != nil {
		return nil, err
	}
	return c.In.Peek(c.In.Buffered())
}

// readHead skips heartbeats, and consumes a head.
func (c *connection) readHead() (string, error) {
	for searched := 0; ; {
		b, err := c.input(searched)
		if err != nil {
			return "", err
		}
		if beats := len(b) - len(bytes.TrimLeft(b, "\r\n")); beats > 0 {
			_ = c.In.Discard(beats) // they are buffered
			continue
		}
		n, err := wire.HeadLength(b, searched)
		if err != nil {
			return "", refusal{err}
		}
		searched = len(b)
		if n > 0 {
			return string(b[:n]), c.In.Discard(n)
		}
	}
}

func (c *connection) readSized(size int) (err error) {
	var b []byte
	c.frame.owned = size >= socket.MaxPeek
	if c.frame.owned {
		b, err = c.In.Append(nil, size+1)
	} else {
		b, err = c.In.Next(size + 1)
	}
	if err != nil {
		return err
	}
	if b[size] != 0 {
		return refusef("no NUL follows the %d bytes that content-length gave: count bytes, not characters", size)
	}
	c.frame.body = b[:size:size]
	return nil
}

func (c *connection) readUntilNUL(limit int) error {
	f := &c.frame
	for {
		b, err := c.input(0)
		if err != nil {
			return err
		}
		part, _, ended := bytes.Cut(b, []byte{0})
		switch {
		case len(f.body)+len(part) > limit:
			return errTooLarge(limit)
		case ended && !f.owned:
			f.body = part
		default:
			f.body, f.owned = append(f.body, part...), true
		}
		if ended {
			return c.In.Discard(len(part) + 1)
		}
		_ = c.In.Discard(len(part)) // it is buffered
	}
}

func (f *frame) required(name string) (string, error) {
	value := f.Get(name)
	if value == "" {
		return "", refusef("%s needs the header %s", f.command, name)
	}
	return value, nil
}

// number reads a header that is a whole number.
func (f *frame) number(fallback, least, most int64, name string) (int64, error) {
	text, ok := f.Lookup(name)
	if !ok {
		return fallback, nil
	}
	n, ok := message.WholeNumber(text)
	if !ok || n < least || n > most {
		return 0, refusef("%s cannot be %.40q: it must be a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// flag reads a header that is true or false, under the first of its names that is there.
func (f *frame) flag(fallback bool, names ...string) (bool, error) {
	text, ok := f.Lookup(names...)
	if !ok {
		return fallback, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, refusef("%s cannot be %.40q: it must be true or false", strings.Join(names, " or "), text)
	}
	return value, nil
}
