//go:build long && linux

// Package limits steps just past each stated limit, at the default settings, against a broker whose memory is capped.
package limits

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pabal-mq/pabal/test/harness"
	stomp "github.com/pabal-mq/pabal/test/stomp/client"
)

const (
	capBytes     = 2 << 30
	messageBytes = 128 << 20
	objects      = 65_536
	partBytes    = 64 << 10
)

var part = bytes.Repeat([]byte("x"), partBytes)

// excess is what a client writes, without waiting for any answer, and words of the refusal that it must get.
type excess struct {
	name, refusal string
	write         func(io.Writer)
}

// try gives each excess a broker of its own, which must refuse it and go on serving a client that came before.
func try(t *testing.T, excesses []excess) {
	for _, e := range excesses {
		t.Run(e.name, func(t *testing.T) {
			p := harness.Spawn(t)
			must(t, unix.Prlimit(p.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: capBytes, Max: capBytes}, nil))
			neighbour := stomp.Dial(t, p.Addr()).Connect()
			neighbour.Subscribe("/queue/neighbour")

			conn, err := net.Dial("tcp", p.Addr())
			must(t, err)
			defer conn.Close()
			began := time.Now()
			must(t, conn.SetDeadline(began.Add(harness.Patience)))
			go func() {
				w := bufio.NewWriter(conn)
				e.write(w)
				_ = w.Flush() // the broker may have hung up
			}()
			awaitText(t, conn, e.refusal)
			took := time.Since(began)

			neighbour.Write("SEND", "still served", "destination:/queue/neighbour")
			neighbour.Receive("still served")
			t.Logf("refused after %v, with at most %.0f MiB", took.Round(time.Millisecond), p.Usage().PeakMiB)
			must(t, conn.Close())
			p.Stop()
		})
	}
}

// awaitText reads until a text has come. It ignores NULs, which Core puts between the letters.
func awaitText(t *testing.T, r io.Reader, text string) {
	const keptBytes = 400
	var seen []byte
	for buffer := make([]byte, partBytes); !bytes.Contains(seen, []byte(text)); {
		n, err := r.Read(buffer)
		if seen = seen[max(0, len(seen)-keptBytes):]; err != nil {
			t.Fatalf("no %q came before %v; the last was %q", text, err, seen)
		}
		seen = append(seen, bytes.ReplaceAll(buffer[:n], []byte{0}, nil)...)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(w io.Writer, frames ...[]byte) {
	for _, frame := range frames {
		_, _ = w.Write(frame) // what the broker has answered tells more
	}
}

// inParts calls f for each part of so many bytes.
func inParts(total int, f func(part []byte, more bool)) {
	for ; total > 0; total -= partBytes {
		f(part[:min(total, partBytes)], total > partBytes)
	}
}

func fill(w io.Writer, total int) { inParts(total, func(part []byte, _ bool) { put(w, part) }) }

func TestHTTP(t *testing.T) {
	post := func(path, contentType string, size int) func(io.Writer) {
		return func(w io.Writer) {
			fmt.Fprintf(w, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", path, contentType, size)
			fill(w, size)
		}
	}
	get := func(path string) func(io.Writer) {
		return func(w io.Writer) { fmt.Fprintf(w, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path) }
	}
	try(t, []excess{
		{"request", "at most 1 MiB", post("/api/v1/queues", "application/json", 1<<20+1)},
		{"publish", "at most 32 MiB", post("/api/v1/publish", "application/json", 32<<20+1)},
		{"definitions", "at most 32 MiB", post("/api/v1/definitions", "application/json", 32<<20+1)},
		{"form", "at most 1 MiB", post("/login", "application/x-www-form-urlencoded", 1<<20+1)},
		{"page", "10000", get("/api/v1/queues?limit=10001")},
		{"headers", "431", get("/" + strings.Repeat("x", 72<<10))},
	})
}

func TestFiles(t *testing.T) {
	for _, test := range []struct{ name, command, text, refusal string }{
		{"configuration", "config check", strings.Repeat("\n", 16<<20+1), "at most 16 MiB"},
		{"import", "import", strings.Repeat(" ", 16<<20+1), "at most 16 MiB"},
		{"import's settings", "import", "<broker>" + strings.Repeat("<a/>", 500_000) + "</broker>", "500000"},
		{"import's nesting", "import", strings.Repeat("<broker>", 66) + strings.Repeat("</broker>", 66), "at most 64 deep"},
	} {
		t.Run(test.name, func(t *testing.T) {
			args := append([]string{fmt.Sprint("--data=", capBytes), harness.Binary(t)}, strings.Fields(test.command)...)
			output, err := exec.Command("prlimit", append(args, harness.File(t, test.text))...).CombinedOutput()
			if err == nil || !strings.Contains(string(output), test.refusal) {
				t.Errorf("got %v and %.300q, want a refusal with %q", err, output, test.refusal)
			}
		})
	}
}
