package socket

import (
	"io"
	"net"
)

// stream moves a connection's bytes, within that connection's deadlines.
type stream interface {
	io.Reader
	// write sends some of the buffers, and takes that off them.
	write(*net.Buffers) (int64, error)
}

type ordinary struct{ net.Conn }

func (o ordinary) write(buffers *net.Buffers) (int64, error) { return buffers.WriteTo(o.Conn) }
