// Package phrase says things in English, Korean and Japanese, for the console, the API and the command line.
//
// A phrase is written in English where it is used, and is its own key in the files under catalogue/. In it, {0} is
// the first argument, and {0:message|messages} one of two wordings, by whether that argument is 1. Text between
// backticks is something to type.
package phrase

import (
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/language"
)

// Language is one that the catalogue has. The zero value is English.
type Language uint8

// The languages.
const (
	English Language = iota
	Korean
	Japanese
)

// Languages lists them.
var Languages = []Language{English, Korean, Japanese}

// Tag returns the language's code, as HTML and HTTP have it.
func (l Language) Tag() string { return [...]string{"en", "ko", "ja"}[l] }

// Name returns what the language calls itself.
func (l Language) Name() string { return [...]string{"English", "한국어", "日本語"}[l] }

// matcher has the tags in the order of Languages.
var matcher = language.NewMatcher([]language.Tag{language.English, language.Korean, language.Japanese})

// Match returns the best language for an Accept-Language header, or for a locale such as ko_KR.UTF-8.
func Match(wanted string) Language {
	if !strings.Contains(wanted, ";") {
		wanted, _, _ = strings.Cut(wanted, ".") // a locale's character set
	}
	tags, _, _ := language.ParseAcceptLanguage(wanted) // there are none if it is malformed
	_, i, confidence := matcher.Match(tags...)
	if confidence < language.High {
		return English
	}
	return Languages[i]
}

//go:embed catalogue/*.toml
var files embed.FS

// catalogue holds each English phrase in the other languages, by their tags. It is read when one of them is first used.
var catalogue = sync.OnceValue(func() (all map[string]map[string]string) {
	names, _ := fs.Glob(files, "catalogue/*.toml")
	for _, name := range names {
		text, _ := files.ReadFile(name)
		if err := toml.Unmarshal(text, &all); err != nil {
			panic(fmt.Sprintf("%s: %v", name, err))
		}
	}
	return all
})

// Say translates a phrase, and puts the arguments in, each as Format writes it.
func (l Language) Say(english string, args ...any) string {
	rest := english
	if l != English {
		if translated := catalogue()[english][l.Tag()]; translated != "" {
			rest = translated
		}
	}
	if len(args) == 0 {
		return rest
	}
	var said strings.Builder
	for {
		before, after, found := strings.Cut(rest, "{")
		said.WriteString(before)
		if !found {
			return said.String()
		}
		var slot string
		slot, rest, _ = strings.Cut(after, "}")
		said.WriteString(l.fill(slot, args))
	}
}

func (l Language) fill(slot string, args []any) string {
	index, wordings, counted := strings.Cut(slot, ":")
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(args) {
		return "{" + slot + "}"
	}
	text := l.Format(args[i])
	one, many, _ := strings.Cut(wordings, "|")
	switch {
	case !counted:
		return text
	case text == "1":
		return one
	}
	return many
}
