package selector

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
)

// properties is a codec whose every message has the same properties.
type properties struct {
	message.Codec
	values map[string]any
}

func (p properties) Property(_ *message.Message, name string) (any, bool) {
	v, ok := p.values[name]
	return v, ok
}

func with(values map[string]any) message.Codecs {
	return message.Codecs{message.OpenWire: properties{values: values}}
}

var (
	sample = &message.Message{
		Format: message.OpenWire, Priority: 7, Persistent: true, Extra: &message.Extra{Group: "g1"},
	}
	sampleCodecs = with(map[string]any{
		"JMSType": "car", "JMSTimestamp": message.Time(1800000000000),
		"color": "blue", "country": "UK", "phone": "12993", "word": "lose", "underscored": "_foo",
		"quoted": "literal's", "empty": "", "city": "서울 🚀", "도시": "東京", "lines": "a\nb", "percent": "100%",
		"path": `a\b`, "flag": "true", "yes": true, "no": false, "void": nil, "bytes": []byte("abc"),
		"tiny": int8(5), "small": int16(300), "age": int32(17), "weight": int32(3000), "big": int64(5e9),
		"$a_1": int32(1), "ratio": float32(1.1), "price": 2.5, "nan": math.NaN(),
	})
)

func mustCompile(t testing.TB, source string) *Selector {
	t.Helper()
	s, err := Compile(source)
	if err != nil {
		t.Fatalf("%.80s: %v", source, err)
	}
	return s
}

// result tells false from unknown, which Matches does not.
func result(s *Selector, codecs message.Codecs) string {
	switch {
	case s.Matches(sample, codecs):
		return "true"
	case s.root.eval(subject{sample, codecs}).isUnknown():
		return "unknown"
	}
	return "false"
}

type example struct{ want, source string }

// examples reads a file of lines that each have a word and a text.
func examples(t testing.TB, file string) (list []example) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if want, source, ok := strings.Cut(line, " "); ok && want != "#" {
			list = append(list, example{strings.TrimSuffix(want, "!"), strings.TrimSpace(source)})
		}
	}
	return list
}

func TestResults(t *testing.T) {
	for _, e := range examples(t, "testdata/results.txt") {
		if got := result(mustCompile(t, e.source), sampleCodecs); got != e.want {
			t.Errorf("%s is %s, want %s", e.source, got, e.want)
		}
	}
}

func TestBlankIsNoSelector(t *testing.T) {
	for _, source := range []string{"", " \t\r\n", "\uFEFF"} {
		if s := mustCompile(t, source); s != nil || !s.Matches(sample, nil) || s.String() != "" {
			t.Errorf("%q compiled to %#v, want a nil selector that matches everything", source, s)
		}
	}
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	for _, source := range []string{
		"\uFEFFage = 17\r\n",
		"age = 17 -- adult soon\r\n\tAND yes -- really\rAND NOT no",
		"age\u00A0=\u300017",
		"\n  convert_string_expressions: age = '17'",
	} {
		if s := mustCompile(t, source); !s.Matches(sample, sampleCodecs) || s.String() != source {
			t.Errorf("%q does not match, or is kept as %q", source, s)
		}
	}
}

func TestJoinedStringsAreBounded(t *testing.T) {
	codecs := with(map[string]any{"half": strings.Repeat("x", maxJoinedBytes/2)})
	for source, want := range map[string]string{
		"half + half LIKE 'x%'":       "true",
		"half + half + 'x' LIKE 'x%'": "unknown",
		"half - half LIKE 'x%'":       "unknown",
	} {
		if got := result(mustCompile(t, source), codecs); got != want {
			t.Errorf("%s is %s, want %s", source, got, want)
		}
	}
}

const typical = "color = 'blue' AND weight * 2 BETWEEN 2500 AND 9000.5 AND country IN ('UK', 'US') AND phone LIKE '1%9_%3'"

func TestMatchingDoesNotAllocate(t *testing.T) {
	s := mustCompile(t, typical+" AND JMSPriority > 4 AND JMSDeliveryMode = 'PERSISTENT' AND missing IS NULL")
	allocations := testing.AllocsPerRun(100, func() {
		if !s.Matches(sample, sampleCodecs) {
			t.Fatal("no match")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for a match", allocations)
	}
}

func BenchmarkMatches(b *testing.B) {
	for name, source := range map[string]string{"one-term": "color = 'blue'", "four-terms": typical} {
		b.Run(name, func(b *testing.B) {
			s := mustCompile(b, source)
			b.ReportAllocs()
			for b.Loop() {
				s.Matches(sample, sampleCodecs)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, typical)
	}
}
