package route

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"
)

var patternCases = []struct {
	dialect      Dialect
	pattern      string
	hits, misses []string
}{
	{AMQP, "", []string{""}, []string{"a", "."}},
	{AMQP, "a.b", []string{"a.b"}, []string{"a", "a.b.", "A.b"}},
	{AMQP, "*", []string{"a", "*"}, []string{"", "a.b", "."}},
	{AMQP, "#", []string{"", "a", "a.b", "."}, nil},
	{AMQP, "a.*.b", []string{"a.x.b", "a..b"}, []string{"a.b", "a.x.y.b"}},
	{AMQP, "a.#", []string{"a", "a.", "a.b.c"}, []string{"ab", "b.a"}},
	{AMQP, "#.b.#.b", []string{"b.b", "a.b.b.c.b"}, []string{"b", "b.b.c"}},
	{AMQP, "#.#.*", []string{"a", "a.b"}, []string{""}},
	{AMQP, "a*.b#", []string{"a*.b#"}, []string{"ax.b"}},
	{AMQP, "a.>", []string{"a.>"}, []string{"a.b"}},
	{ActiveMQ, "a.>", []string{"a", "a.b.c"}, []string{"b"}},
	{ActiveMQ, "a.>.ignored", []string{"a", "a.b"}, []string{"b.ignored"}},
	{ActiveMQ, "*.#", []string{"a.#"}, []string{"a", "a.b"}},
	{Either, "#.주문.>", []string{"주문", "a.주문.b"}, []string{"a.주문서"}},
}

func TestPatterns(t *testing.T) {
	for _, c := range patternCases {
		p, e := ParsePattern(c.pattern, c.dialect), NewExchange[string](Topic)
		e.Bind(&Binding[string]{Key: c.pattern, Dialect: c.dialect, Queue: "q"})
		for want, names := range map[bool][]string{true: c.hits, false: c.misses} {
			for _, name := range names {
				if got, routed := p.Match(name), routeKey(e, name) == "q"; got != want || routed != want {
					t.Errorf("%q and %q: matches %v, routed %v, want %v", p, name, got, routed, want)
				}
			}
		}
	}
}

func TestLiteral(t *testing.T) {
	for text, want := range map[string]bool{"": true, "a.b": true, "a*": true, "a.>": true, "a.*": false, "#": false} {
		if p := ParsePattern(text, AMQP); p.Literal() != want || p.String() != text {
			t.Errorf("%q: Literal is %v and String is %q", text, p.Literal(), p)
		}
	}
}

func TestMostSpecificFirst(t *testing.T) {
	ordered := []string{"a.b.c", "a.b.*", "a.*.c", "a.*.*", "*.b.c", "*", "a.b.c.>", "a.b.#", "a.*.#", "a.#", "#.c", "#"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := ParsePattern(a, Either).Compare(ParsePattern(b, Either)); cmp.Compare(got, 0) != cmp.Compare(i, j) {
				t.Errorf("%q compared with %q is %d", a, b, got)
			}
		}
	}
}

// A matcher that backtracks would not finish this.
func TestManyWildcardsAreNotExponential(t *testing.T) {
	pattern, name := strings.Repeat("#.a.#.*.", 60)+"b", strings.Repeat("a.", 500)
	p, e := ParsePattern(pattern, AMQP), NewExchange[string](Topic)
	e.Bind(&Binding[string]{Key: pattern, Queue: "q"})
	if p.Match(name+"c") || !p.Match(name+"b") || routeKey(e, name+"c") != "" || routeKey(e, name+"b") != "q" {
		t.Error("wrong result")
	}
}

// naiveMatch is the definition of the wildcards, with no thought for cost.
func naiveMatch(pattern string, dialect Dialect, name string) bool {
	split := func(s string) []string {
		if s == "" {
			return nil
		}
		return strings.Split(s, ".")
	}
	var match func(p, n []string) bool
	match = func(p, n []string) bool {
		switch {
		case len(p) == 0:
			return len(n) == 0
		case p[0] == ">" && dialect != AMQP:
			return true
		case p[0] == "#" && dialect != ActiveMQ:
			return match(p[1:], n) || len(n) > 0 && match(p, n[1:])
		}
		return len(n) > 0 && (p[0] == "*" || p[0] == n[0]) && match(p[1:], n[1:])
	}
	return match(split(pattern), split(name))
}

func randomWords(random *rand.Rand, from ...string) string {
	list := make([]string, random.IntN(5))
	for i := range list {
		list[i] = from[random.IntN(len(from))]
	}
	return strings.Join(list, ".")
}

func randomPattern(random *rand.Rand) string {
	return randomWords(random, "a", "a", "b", "", "*", "#", "#", ">")
}
func randomName(random *rand.Rand) string {
	return randomWords(random, "a", "a", "a", "b", "b", "", "#")
}

func checkPattern(t *testing.T, pattern string, dialect Dialect, name string) {
	t.Helper()
	e := NewExchange[string](Topic)
	e.Bind(&Binding[string]{Key: pattern, Dialect: dialect, Queue: "q"})
	want := naiveMatch(pattern, dialect, name)
	if got, routed := ParsePattern(pattern, dialect).Match(name), routeKey(e, name) == "q"; got != want || routed != want {
		t.Fatalf("%q in dialect %d and %q: matches %v, routed %v, want %v", pattern, dialect, name, got, routed, want)
	}
}

func TestPatternsAgreeWithTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		checkPattern(t, randomPattern(random), Dialect(random.IntN(3)), randomName(random))
	}
}

func FuzzPattern(f *testing.F) {
	for _, c := range patternCases {
		f.Add(c.pattern, uint8(c.dialect), c.hits[0])
	}
	f.Fuzz(func(t *testing.T, pattern string, dialect uint8, name string) {
		const most = 20 // naiveMatch is exponential
		checkPattern(t, pattern[:min(len(pattern), most)], Dialect(dialect%3), name[:min(len(name), most)])
	})
}
