package socket

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestWriterKeepsOrderAndBoundsWhatIsPending(t *testing.T) {
	onPipe(t, func(t *testing.T, ours, peer net.Conn) {
		received := make(chan []byte)
		go func() { b, _ := io.ReadAll(peer); received <- b }()
		w, body := NewWriter(ours), noise(1<<20)
		var want []byte
		for i := range 200 {
			part := body[:(i*i*i)%(1<<(i%21))]
			w.Put(append(w.Buffer(), byte(i)))
			w.Attach(part)
			w.EndFrame()
			want = append(append(want, byte(i)), part...)
			if pending := len(w.buf) + w.attached; pending >= flushBytes {
				t.Fatalf("%d bytes are pending", pending)
			}
		}
		if err := w.Flush(); err != nil || w.pooled != nil {
			t.Fatalf("error %v; holds a buffer: %t", err, w.pooled != nil)
		}
		_ = ours.Close()
		if !bytes.Equal(<-received, want) {
			t.Fatal("the peer received other bytes")
		}
	})
}

func TestSlowPeerIsKeptAndStalledPeerIsCutOff(t *testing.T) {
	onPipe(t, func(t *testing.T, ours, peer net.Conn) {
		go func() {
			for range 10 {
				time.Sleep(WriteTimeout - time.Second)
				_, _ = peer.Read(make([]byte, 1))
			}
		}()
		w := NewWriter(ours)
		w.Attach(noise(10))
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		w.Attach(noise(10))
		if err := w.Flush(); !errors.Is(err, ErrStalled) {
			t.Fatal(err)
		}
		if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("the connection is still open: %v", err)
		}
	})
}

func TestKeepAliveFillsSilenceOnly(t *testing.T) {
	onPipe(t, func(t *testing.T, ours, peer net.Conn) {
		received := make(chan []byte)
		go func() { b, _ := io.ReadAll(peer); received <- b }()
		w := NewWriter(ours)
		w.KeepAlive(10*time.Second, []byte("."))
		for range 3 {
			time.Sleep(9 * time.Second)
			w.Attach([]byte("m"))
			_ = w.Flush()
		}
		time.Sleep(25 * time.Second)
		w.KeepAlive(0, nil)
		time.Sleep(time.Minute)
		_ = ours.Close()
		if got := string(<-received); got != "mmm.." {
			t.Fatalf("got %q", got)
		}
	})
}
