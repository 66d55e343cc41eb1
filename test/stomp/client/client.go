// Package client is a STOMP client for tests. It shares no code with the broker.
package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/test/harness"
)

// Frame is a frame from the broker.
type Frame struct {
	Command string
	Header  map[string]string
	Body    string
}

// Client is one connection. Its methods fail the test on any error.
type Client struct {
	Connected Frame

	t        testing.TB
	conn     net.Conn
	in       *bufio.Reader
	escapes  bool
	receipts int
	early    []Frame // messages that came before a receipt
}

var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, ":", `\c`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\c`, ":")
)

// New returns a client that has sent nothing yet.
func New(t testing.TB, conn net.Conn) *Client {
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{t: t, conn: conn, in: bufio.NewReader(conn)}
}

// Dial is New on a TCP connection.
func Dial(t testing.TB, addr string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	return New(t, conn)
}

// Connect logs in, with STOMP 1.2 unless a header says otherwise. A header is written as name:value.
func (c *Client) Connect(headers ...string) *Client {
	c.t.Helper()
	c.Write("CONNECT", "", append(headers, "accept-version:1.2", "host:localhost")...)
	c.Connected = c.Expect("CONNECTED")
	c.escapes = c.Connected.Header["version"] != "1.0"
	return c
}

// Close hangs up without a word.
func (c *Client) Close() { _ = c.conn.Close() }

// Disconnect ends the connection in good order.
func (c *Client) Disconnect() {
	c.t.Helper()
	c.Call("DISCONNECT", "")
	c.Close()
}

// Raw writes bytes. It ignores a failure: what the broker has answered by then tells more.
func (c *Client) Raw(text string) { _, _ = io.WriteString(c.conn, text) }

// Write writes a frame.
func (c *Client) Write(command, body string, headers ...string) {
	lines := []string{command}
	for _, h := range headers {
		if name, value, _ := strings.Cut(h, ":"); c.escapes {
			h = escaper.Replace(name) + ":" + escaper.Replace(value)
		}
		lines = append(lines, h)
	}
	c.Raw(strings.Join(lines, "\n") + "\n\n" + body + "\x00")
}

// Call writes a frame and waits for its receipt.
func (c *Client) Call(command, body string, headers ...string) {
	c.t.Helper()
	c.receipts++
	id := strconv.Itoa(c.receipts)
	c.Write(command, body, append(headers, "receipt:"+id)...)
	f := c.next()
	for ; f.Command == "MESSAGE"; f = c.next() {
		c.early = append(c.early, f)
	}
	if f.Command != "RECEIPT" || f.Header["receipt-id"] != id {
		c.t.Fatalf("got %+v, want the receipt %s of %s", f, id, command)
	}
}

// Send sends a message and waits for its receipt.
func (c *Client) Send(destination, body string, headers ...string) {
	c.t.Helper()
	c.Call("SEND", body, append(headers, "destination:"+destination)...)
}

// Subscribe subscribes, with the destination as the id unless a header gives one.
func (c *Client) Subscribe(destination string, headers ...string) {
	c.t.Helper()
	c.Call("SUBSCRIBE", "", append(headers, "destination:"+destination, "id:"+destination)...)
}

// Expect returns the next frame, which must have the given command.
func (c *Client) Expect(command string) (f Frame) {
	c.t.Helper()
	if len(c.early) > 0 {
		f, c.early = c.early[0], c.early[1:]
	} else {
		f = c.next()
	}
	if f.Command != command {
		c.t.Fatalf("got %.500s, want %s", fmt.Sprint(f), command)
	}
	return f
}

// Receive returns the next frame, which must be a message with the given body and headers.
func (c *Client) Receive(body string, headers ...string) Frame {
	c.t.Helper()
	f := c.Expect("MESSAGE")
	if f.Body != body {
		c.t.Fatalf("got the body %.100q, want %.100q", f.Body, body)
	}
	for _, h := range headers {
		if name, want, _ := strings.Cut(h, ":"); f.Header[name] != want {
			c.t.Errorf("got %s:%q, want %q, in %q", name, f.Header[name], want, f.Header)
		}
	}
	return f
}

// Refused checks that the next frame is an ERROR that holds some text, and that the connection then ends.
func (c *Client) Refused(text string) Frame {
	c.t.Helper()
	f := c.Expect("ERROR")
	if !strings.Contains(f.Body, text) {
		c.t.Errorf("the error is %q, want %q in it", f.Body, text)
	}
	if more, err := c.Read(); !errors.Is(err, io.EOF) {
		c.t.Errorf("after an ERROR came %+v, %v", more, err)
	}
	return f
}

func (c *Client) next() Frame {
	c.t.Helper()
	f, err := c.Read()
	if err != nil {
		c.t.Fatalf("reading a frame: %v", err)
	}
	return f
}

// Read reads a frame from the connection.
func (c *Client) Read() (f Frame, err error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(harness.Patience))
	for f.Command == "" && err == nil {
		f.Command, err = c.line()
	}
	f.Header = map[string]string{}
	for err == nil {
		var line string
		if line, err = c.line(); line == "" {
			break
		}
		name, value, _ := strings.Cut(line, ":")
		if c.escapes {
			name, value = unescaper.Replace(name), unescaper.Replace(value)
		}
		if _, repeated := f.Header[name]; !repeated {
			f.Header[name] = value
		}
	}
	size, _ := strconv.Atoi(f.Header["content-length"])
	body, rest := make([]byte, size), ""
	if err == nil {
		_, err = io.ReadFull(c.in, body)
	}
	if err == nil {
		rest, err = c.in.ReadString(0)
	}
	f.Body = string(body) + strings.TrimSuffix(rest, "\x00")
	return f, err
}

func (c *Client) line() (string, error) {
	line, err := c.in.ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}
