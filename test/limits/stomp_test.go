//go:build long && linux

package limits

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestSTOMP(t *testing.T) {
	const connect = "CONNECT\naccept-version:1.2\n\n\x00"
	send := func(headers string, size int) func(io.Writer) {
		return func(w io.Writer) {
			fmt.Fprint(w, connect, "SEND\ndestination:/queue/q\n", headers, "\n")
			fill(w, size)
			put(w, []byte{0})
		}
	}
	many := func(format string) func(io.Writer) {
		return func(w io.Writer) {
			fmt.Fprint(w, connect)
			for i := range 10_001 {
				fmt.Fprintf(w, format+"\n\n\x00", i)
			}
		}
	}
	selecting := func(selector string) func(io.Writer) {
		return func(w io.Writer) {
			fmt.Fprint(w, connect, "SUBSCRIBE\nid:1\ndestination:/queue/q\nselector:", selector, "\n\n\x00")
		}
	}
	try(t, []excess{
		{"headers", "over 1000 headers", send(strings.Repeat("a:b\n", 1000), 0)},
		{"head", "limit of 65536 bytes", send("a:"+string(part)+"\n", 0)},
		{"body with a length", "raise max_message_size", send(fmt.Sprintln("content-length:", messageBytes+1), 0)},
		{"body without", "raise max_message_size", send("", messageBytes+1)},
		{"subscriptions", "may have 10000", many("SUBSCRIBE\ndestination:/queue/q\nid:%d")},
		{"transactions", "may have 10000", many("BEGIN\ntransaction:%d")},
		{"temporary destinations", "may have 10000", many("SEND\ndestination:/topic/t\nreply-to:/temp-queue/%d")},
		{"selector's nesting", "1000", selecting(strings.Repeat("(", 1001) + "a" + strings.Repeat(")", 1001))},
		{"selector's pattern", "10000", selecting("REGEX('" + strings.Repeat("a", 10_001) + "', b)")},
	})
}
