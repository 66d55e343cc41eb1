package shell

import (
	"fmt"
	"slices"
	"testing"
)

func TestALineIsSplitAsAShellDoes(t *testing.T) {
	for line, want := range map[string]string{
		"a \t b":                         `["a" "b"]`,
		`a"b c"'d "e' "" f\ g`:           `["ab cd \"e" "" "f g"]`,
		`"\d\"" '\'`:                     `["\\d\"" "\\"]`,
		`$HOME * #`:                      `["$HOME" "*" "#"]`,
		`jms-queue --filter=c='r' "x y"`: `["jms-queue" "--filter=c='r'" "x y"]`,
	} {
		if words, err := split(line); err != nil || fmt.Sprintf("%q", words) != want {
			t.Errorf("%s: got %q, %v; want %s", line, words, err, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`a "b\" c" '`)
	f.Fuzz(func(t *testing.T, word string) {
		_, _ = split(word)
		if words, err := split("x " + quote(word)); err != nil || !slices.Equal(words, []string{"x", word}) {
			t.Errorf("%q came back as %q, %v", word, words, err)
		}
	})
}
