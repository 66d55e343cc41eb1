package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

func tcpPair(t *testing.T) (ours, peer net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	peer, dialErr := net.Dial("tcp", listener.Addr().String())
	ours, err = listener.Accept()
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), peer.Close() })
	return ours, peer
}

// One flush is more than the socket takes at once, and more buffers than one system call does.
func TestLargeFlushOverTCP(t *testing.T) {
	ours, peer := tcpPair(t)
	want := make([]byte, 3000*(attachBytes+1))
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	flushed := make(chan error)
	go func() {
		w := NewWriter(peer)
		for rest := want; len(rest) > 0; rest = rest[attachBytes+1:] {
			w.Attach(rest[:attachBytes+1])
		}
		flushed <- errors.Join(w.Flush(), peer.Close())
	}()
	r := NewReader(ours, nil)
	got, err := r.Append(nil, len(want))
	if err := errors.Join(err, <-flushed); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%d bytes came, which are not the %d that were sent: %v", len(got), len(want), err)
	}
	if _, err := r.Peek(1); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestFailuresOverTCP(t *testing.T) {
	ours, peer := tcpPair(t)
	r, w := NewReader(ours, nil), NewWriter(ours)
	r.Timeout = time.Millisecond
	if _, err := r.Peek(1); !errors.Is(err, ErrSilent) {
		t.Errorf("of silence: %v", err)
	}
	_, _, r.Timeout = peer.(*net.TCPConn).SetLinger(0), peer.Close(), 0
	if _, err := r.Peek(1); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("of a reset: %v", err)
	}
	if w.Attach([]byte("late")); w.Flush() == nil {
		t.Error("a write succeeded after a reset")
	}
}
