package selector

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestLikeAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(most int, parts ...string) (s string) {
		for range random.IntN(most + 1) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	translate := strings.NewReplacer("!%", "%", "!_", "_", "!!", "!", "%", ".*", "_", ".")
	matched := 0
	for range 3000 {
		pattern := pick(6, "a", "a", "한", "%", "%", "_", "!")
		like, oracle := compileLike(pattern, '!'), regexp.MustCompile("^"+translate.Replace(pattern)+"$")
		for range 20 {
			s := pick(7, "a", "a", "a", "한", "한", "🚀", "%", "_", "!")
			got := like.matches(s)
			if got != oracle.MatchString(s) {
				t.Fatalf("%q LIKE %q ESCAPE '!' is %v", s, pattern, got)
			}
			if got {
				matched++
			}
		}
	}
	if matched < 3000 {
		t.Errorf("only %d cases matched, so the test says little", matched)
	}
}

// A matcher that backtracks would not finish this.
func TestLikeIsNotExponential(t *testing.T) {
	like, s := compileLike(strings.Repeat("%a_", 500)+"%b%", noEscape), strings.Repeat("a", 100_000)
	if like.matches(s) || !like.matches(s+"b") {
		t.Error("wrong result")
	}
}
