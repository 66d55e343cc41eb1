// Package wire reads and writes the frames of STOMP 1.0 to 1.2. It keeps no state and does no I/O.
//
//	COMMAND EOL  ( name ":" value EOL )*  EOL  body NUL  EOL*
//	|<---------------- the head ------------>|
//
// EOL is LF or CR LF. A body ends after content-length bytes or, without that header, at its first NUL.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The limits of a frame's head.
const (
	MaxHeadBytes = 64 << 10
	MaxHeaders   = 1000
)

// Version is 0, 1 or 2, for STOMP 1.0, 1.1 or 1.2. A handshake's frames are always written as in 1.0.
type Version uint8

// The versions.
const (
	V10 Version = iota
	V11
	V12
)

func (v Version) String() string { return "1." + strconv.Itoa(int(v)) }

// Header is a name and a value, without their escapes.
type Header struct{ Name, Value string }

// Headers keeps the sender's order. Of those with one name, the first counts.
type Headers []Header

// Lookup returns the value of the first of some names that is there.
func (h Headers) Lookup(names ...string) (string, bool) {
	for _, name := range names {
		for i := range h {
			if h[i].Name == name {
				return h[i].Value, true
			}
		}
	}
	return "", false
}

// Get is Lookup, with "" for a missing header.
func (h Headers) Get(names ...string) string {
	value, _ := h.Lookup(names...)
	return value
}

// HeadLength returns the length of the head at the start of b, or zero if more is needed. The first searched
// bytes are known not to hold its end.
func HeadLength(b []byte, searched int) (int, error) {
	b = b[:min(len(b), MaxHeadBytes)]
	for i := searched; i < len(b); i++ {
		switch {
		case b[i] == 0:
			return 0, errors.New("a frame ends inside its headers: put an empty line between the headers and the body")
		case b[i] == '\n' && (bytes.HasSuffix(b[:i], []byte("\n")) || bytes.HasSuffix(b[:i], []byte("\n\r"))):
			return i + 1, nil
		}
	}
	if len(b) == MaxHeadBytes {
		return 0, fmt.Errorf("a frame's headers are over the limit of %d bytes: move the data to the body", MaxHeadBytes)
	}
	return 0, nil
}

// ParseHead reads a head, and appends its headers to those given. The results share memory with head.
func ParseHead(head string, v Version, headers Headers) (command string, _ Headers, err error) {
	command, head = cutLine(head)
	for {
		var line string
		line, head = cutLine(head)
		if line == "" {
			return command, headers, nil
		}
		name, value, found := strings.Cut(line, ":")
		switch {
		case !found || name == "":
			return command, headers, fmt.Errorf("header %d is not of the form name:value", len(headers)+1)
		case len(headers) == MaxHeaders:
			return command, headers, fmt.Errorf("a frame has over %d headers: send fewer", MaxHeaders)
		case v == V10 && name != "passcode": // its specification's own examples have padding
			name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		case v > V10 && strings.Contains(line, `\`):
			var nameOK, valueOK bool
			name, nameOK = unescape(name)
			value, valueOK = unescape(value)
			if !nameOK || !valueOK {
				return command, headers, fmt.Errorf(`header %d has an undefined escape: write a backslash as \\`, len(headers)+1)
			}
		}
		headers = append(headers, Header{name, value})
	}
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

// The bytes that have an escape, and the letters of those.
const escaped, escapes = "\n:\\\r", `nc\r`

func unescape(text string) (string, bool) {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' {
			i++
			if i == len(text) || strings.IndexByte(escapes, text[i]) < 0 {
				return "", false
			}
			b = escaped[strings.IndexByte(escapes, text[i])]
		}
		plain = append(plain, b)
	}
	return string(plain), true
}

// AppendCommand starts a frame.
func AppendCommand(dst []byte, command string) []byte { return append(append(dst, command...), '\n') }

// AppendHeader appends a header. What the version cannot escape never breaks the frame: STOMP 1.0 gets a line feed
// as \n and a colon in a name as \c, and every version gets a NUL as U+FFFD.
func AppendHeader[T string | []byte](dst []byte, v Version, name, value T) []byte {
	if v == V10 {
		return append(appendEscaped(append(appendEscaped(dst, name, 2), ':'), value, 1), '\n')
	}
	n := 2 + int(v)
	return append(appendEscaped(append(appendEscaped(dst, name, n), ':'), value, n), '\n')
}

// appendEscaped uses the first n escapes.
func appendEscaped[T string | []byte](dst []byte, text T, n int) []byte {
	start := 0
	for i := range len(text) {
		b := text[i]
		if b > '\r' && b != ':' && b != '\\' {
			continue
		}
		if at := strings.IndexByte(escaped[:n], b); at >= 0 {
			dst, start = append(append(dst, text[start:i]...), '\\', escapes[at]), i+1
		} else if b == 0 {
			dst, start = append(append(dst, text[start:i]...), "\uFFFD"...), i+1
		}
	}
	return append(dst, text[start:]...)
}

// AppendNumber appends a header whose name needs no escapes.
func AppendNumber(dst []byte, name string, value int64) []byte {
	return append(strconv.AppendInt(append(append(dst, name...), ':'), value, 10), '\n')
}

// AppendFrame appends a whole frame.
func AppendFrame(dst []byte, v Version, command string, headers Headers, body string) []byte {
	dst = AppendCommand(dst, command)
	for _, h := range headers {
		dst = AppendHeader(dst, v, h.Name, h.Value)
	}
	if body != "" {
		dst = AppendNumber(dst, "content-length", int64(len(body)))
	}
	return append(append(append(dst, '\n'), body...), End...)
}

// End follows a body. The line feed is optional, and clients that read by lines need it.
const End = "\x00\n"
