package phrase

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/language"

	"github.com/pabal-mq/pabal/internal/policy"
)

func TestMatch(t *testing.T) {
	for wanted, want := range map[string]Language{
		"": English, "C": English, "de, fr;q=0.8": English, "kok-IN": English, "ko;q=0": English, "en-GB,ko;q=0.9": English,
		"ko-KR,ko;q=0.9,en;q=0.8": Korean, "ko_KR.UTF-8": Korean, "de, en; q=0.2, JA ;q=0.5": Japanese,
		"jpn": Japanese, "zh-CN": English, "zh-CN,ko;q=0.5": Korean, "*": English, "ja_JP.eucJP": Japanese, "C.UTF-8": English,
	} {
		if got := Match(wanted); got != want {
			t.Errorf("%q gives %s, not %s", wanted, got.Tag(), want.Tag())
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("ko-KR,ko;q=0.9,en;q=0.8")
	f.Fuzz(func(t *testing.T, wanted string) {
		l := Match(wanted)
		withoutCharset, _, _ := strings.Cut(wanted, ".")
		asHeader, _, _ := language.ParseAcceptLanguage(wanted)
		asLocale, _, _ := language.ParseAcceptLanguage(withoutCharset)
		asked := slices.ContainsFunc(append(asHeader, asLocale...), func(tag language.Tag) bool {
			base, _ := tag.Base()
			return base.String() == l.Tag()
		})
		if l != English && !asked {
			t.Errorf("%q gives %s", wanted, l.Tag())
		}
	})
}

func TestSay(t *testing.T) {
	const paused = "The queue is paused, and {0} {0:message waits|messages wait}."
	for want, got := range map[string]string{
		"The queue is paused, and 1 message waits.":         English.Say(paused, 1),
		"The queue is paused, and 1,234,567 messages wait.": English.Say(paused, int64(1234567)),
		"큐가 일시 중지되어 메시지 2건이 대기 중입니다.":                       Korean.Say(paused, 2),
		"{1} stays text":   English.Say("{0} stays {1}", "{1}", "text"),
		`「a\x1b[2J\n」`:     Japanese.Format(Quoted("a\x1b[2J\n")),
		"-123 0.25 3.1 42": English.Say("{0} {1} {2} {3}", -123, 0.251, 3.14, 42.4),
		"1.5 KiB, 3分":      Japanese.Say("{0}, {1}", Bytes(1536), 3*time.Minute),
	} {
		if got != want {
			t.Errorf("got %q, not %q", got, want)
		}
	}
}

// said finds a phrase in Go, as the first argument of Say, and in a template, as that of t.
var said = regexp.MustCompile(`(?:\.Say\(|[{(]t )("(?:[^"\\]|\\.)*")`)

func phrasesInUse(t *testing.T) map[string]string {
	used := map[string]string{}
	for _, group := range policy.Groups {
		used[group.Title] = "policy.Groups"
		for _, s := range group.Settings {
			used[s.Help] = "policy.Groups"
		}
	}
	for _, pattern := range []string{"*.go", "../console/*.go", "../console/pages/*.html", "../console/pages/*/*.html"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range said.FindAllSubmatch(source, -1) {
				english, _ := strconv.Unquote(string(match[1]))
				used[english] = path
			}
		}
	}
	return used
}

// parts returns what a translation has to keep: the arguments, and what is to be typed.
func parts(phrase string) []string {
	found := regexp.MustCompile("`[^`]*`|\\{\\d+").FindAllString(phrase, -1)
	slices.Sort(found)
	return slices.Compact(found)
}

func TestCatalogueHasEveryPhraseAndNoOther(t *testing.T) {
	used := phrasesInUse(t)
	for _, english := range slices.Sorted(maps.Keys(used)) {
		for _, l := range Languages[1:] {
			if translated := catalogue()[english][l.Tag()]; translated == "" {
				t.Errorf("%s: no %s for %q", used[english], l.Tag(), english)
			} else if !slices.Equal(parts(translated), parts(english)) {
				t.Errorf("%q does not have the arguments and the code of %q", translated, english)
			}
		}
	}
	for english := range catalogue() {
		if used[english] == "" {
			t.Errorf("nothing says %q", english)
		}
	}
}
