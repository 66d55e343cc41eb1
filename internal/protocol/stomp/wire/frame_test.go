package wire

import (
	"slices"
	"testing"
)

func TestEscapes(t *testing.T) {
	for v, want := range map[Version]string{V10: "a\\cb:1\\n2:\\\r\uFFFD\n", V11: "a\\cb:1\\n2\\c\\\\\r\uFFFD\n", V12: "a\\cb:1\\n2\\c\\\\\\r\uFFFD\n"} {
		if got := string(AppendHeader(nil, v, "a:b", "1\n2:\\\r\x00")); got != want {
			t.Errorf("%v: got %q, want %q", v, got, want)
		}
	}
}

// FuzzHead checks that a head ends at the same place however it trickles in, and that it can be written again.
func FuzzHead(f *testing.F) {
	f.Add([]byte("SEND\r\ndestination:/queue/a\\c\\\\\r\nempty:\n\r\nbody\x00"))
	f.Fuzz(func(t *testing.T, b []byte) {
		n, err := HeadLength(b, 0)
		if n == 0 || err != nil {
			return
		}
		if early, _ := HeadLength(b[:n-1], 0); early != 0 {
			t.Fatalf("it ends at %d and at %d", early, n)
		}
		if late, _ := HeadLength(b, n-1); late != n {
			t.Fatalf("it ends at %d and at %d", n, late)
		}
		_, headers, err := ParseHead(string(b[:n]), V12, nil)
		if err != nil {
			return
		}
		if _, again, err := ParseHead(string(AppendFrame(nil, V12, "SEND", headers, "")), V12, nil); err != nil || !slices.Equal(again, headers) {
			t.Errorf("%q came back as %q, %v", headers, again, err)
		}
	})
}
