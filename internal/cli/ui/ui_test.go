package ui

import (
	"strings"
	"testing"
)

func TestATerminalShowsTextAndObeysNone(t *testing.T) {
	for text, want := range map[string]string{
		"파발\t\"é\"\n\ufffd":               "파발\t\"é\"\n\ufffd",
		"\x1b[2J\r\a\u009b\xff\x00\u202e": `\x1b[2J\r\a\u009b\xff\x00\u202e`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

func TestATableLinesUpWideCharactersAndKeepsEachRowOnALine(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, []string{"NAME", "N", "NOTE"}, [][]any{{"주문서", 1200, ""}, {"a\n\tb", 3, true}}); err != nil {
		t.Fatal(err)
	}
	want := "NAME       N  NOTE\n" +
		"주문서  1200  -\n" +
		`a\n\tb     3  yes` + "\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
