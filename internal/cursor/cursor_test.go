package cursor

import (
	"errors"
	"io"
	"testing"
)

func TestTheFirstFailureSticks(t *testing.T) {
	for _, n := range []int{3, -1} {
		c := New([]byte("abcd"))
		c.Fail(nil)
		if got := c.Take(2, io.ErrUnexpectedEOF); string(got) != "ab" || cap(got) != 2 || c.Err != nil {
			t.Fatalf("got %q with room for %d, and %v", got, cap(got), c.Err)
		}
		tooMany := c.Take(n, io.ErrUnexpectedEOF)
		c.Fail(io.ErrClosedPipe)
		afterwards := c.Take(1, io.EOF)
		if tooMany != nil || afterwards != nil || len(c.Buf) != 0 || !errors.Is(c.Err, io.ErrUnexpectedEOF) {
			t.Errorf("taking %d gave %q and then %q, and left %q with %v", n, tooMany, afterwards, c.Buf, c.Err)
		}
	}
}
