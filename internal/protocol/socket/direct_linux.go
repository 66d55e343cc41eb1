package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// maxVector is how many buffers one writev takes (IOV_MAX).
const maxVector = 1024

// direct reads or writes a socket without telling the scheduler. The calls never block, but a large one takes long
// enough for the runtime to think so, and to wake another thread for the processor; on a busy connection that is
// time lost. Waiting and deadlines are still the runtime's.
type direct struct {
	raw     syscall.RawConn
	call    uintptr // readv or writev
	vector  []syscall.Iovec
	n       int
	errno   syscall.Errno
	attempt func(fd uintptr) bool // made once
}

// streamOf returns the fastest way to a connection's bytes, for one direction.
func streamOf(conn net.Conn) stream {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			d := &direct{raw: raw}
			d.attempt = d.try
			return d
		}
	}
	return ordinary{conn}
}

func (d *direct) try(fd uintptr) bool {
	n, _, errno := syscall.RawSyscall(d.call, fd, uintptr(unsafe.Pointer(&d.vector[0])), uintptr(len(d.vector)))
	d.n, d.errno = int(n), errno
	return errno != syscall.EAGAIN
}

func (d *direct) add(b []byte) {
	v := syscall.Iovec{Base: unsafe.SliceData(b)}
	v.SetLen(len(b))
	d.vector = append(d.vector, v)
}

// result ends a call that waited with the given outcome.
func (d *direct) result(name string, err error) (int, error) {
	clear(d.vector)
	d.vector = d.vector[:0]
	switch {
	case err != nil:
		return 0, err
	case d.errno != 0:
		return 0, os.NewSyscallError(name, d.errno)
	}
	return d.n, nil
}

func (d *direct) Read(p []byte) (int, error) {
	d.call = syscall.SYS_READV
	d.add(p)
	n, err := d.result("read", d.raw.Read(d.attempt))
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (d *direct) write(buffers *net.Buffers) (int64, error) {
	d.call = syscall.SYS_WRITEV
	for _, b := range (*buffers)[:min(len(*buffers), maxVector)] {
		d.add(b)
	}
	n, err := d.result("write", d.raw.Write(d.attempt))
	left := n
	for len(*buffers) > 0 && len((*buffers)[0]) <= left {
		left, *buffers = left-len((*buffers)[0]), (*buffers)[1:]
	}
	if left > 0 {
		(*buffers)[0] = (*buffers)[0][left:]
	}
	return int64(n), err
}
