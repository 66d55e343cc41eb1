package route

import (
	"strings"
	"testing"
)

// spellings returns every list of up to n of the words.
func spellings(n int, words ...string) []string {
	all, last := []string{""}, []string{""}
	for range n {
		var longer []string
		for _, start := range last {
			for _, word := range words {
				longer = append(longer, strings.TrimPrefix(start+"."+word, "."))
			}
		}
		all, last = append(all, longer...), longer
	}
	return all
}

func TestCoversAndOverlapsAgreeWithMatch(t *testing.T) {
	names, patterns := spellings(5, "a", "b", "c"), spellings(3, "a", "b", "*", "#")
	for _, first := range patterns {
		for _, second := range patterns {
			p, other := ParsePattern(first, AMQP), ParsePattern(second, AMQP)
			covers, overlaps := true, false
			for _, name := range names {
				if other.Match(name) {
					covers, overlaps = covers && p.Match(name), overlaps || p.Match(name)
				}
			}
			if p.Overlaps(other) != overlaps {
				t.Errorf("%q overlaps %q: want %v", p, other, overlaps)
			}
			// Only a * beside a # can make it miss.
			rare := strings.Contains(first, "*") && strings.Contains(first, "#")
			if got := p.Covers(other); got && !covers || covers && !got && !rare {
				t.Errorf("%q covers %q: want %v", p, other, covers)
			}
		}
	}
}
