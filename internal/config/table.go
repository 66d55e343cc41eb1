package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/spelling"
)

// table reads one TOML table. The keys that it was asked for are the ones that it knows, so there is no list
// to keep in step: finish refuses the rest.
type table struct {
	doc    *document
	at     path
	title  string // such as [[queue]]; empty at the top
	values map[string]any
	keys   map[string]string // from the canonical spelling to the file's
	known  []string
}

func (d *document) table(at path, title string, values map[string]any) *table {
	t := &table{doc: d, at: at, title: title, values: values, keys: map[string]string{}}
	for _, key := range t.inOrder() {
		if first, twice := t.keys[canonical(key)]; twice {
			d.report(&d.failed, at.key(key), fmt.Errorf("%q and %q are the same setting: keep one", first, key))
		}
		t.keys[canonical(key)] = key
	}
	return t
}

func canonical(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

// inOrder returns the keys as the file has them.
func (t *table) inOrder() []string {
	return slices.SortedFunc(maps.Keys(t.values), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.doc.offsets[t.at.key(a)], t.doc.offsets[t.at.key(b)]), cmp.Compare(a, b))
	})
}

// check reports err, if there is one, at the line of key, or of the table if it has no such key.
func (t *table) check(key string, err error) {
	at := t.at
	if written, ok := t.keys[key]; ok {
		at = at.key(written)
	}
	if err != nil {
		t.doc.report(&t.doc.failed, at, err)
	}
}

func (t *table) failf(key, format string, args ...any) { t.check(key, fmt.Errorf(format, args...)) }

func (t *table) get(key string) (any, bool) {
	t.known = append(t.known, key)
	written, ok := t.keys[key]
	return t.values[written], ok
}

// scalar returns a single value as text, so that 5 and "5" are the same.
func (t *table) scalar(key string) (string, bool) {
	value, ok := t.get(key)
	switch value.(type) {
	case nil, string, bool, int64, float64:
	default:
		t.failf(key, "%s must be one string, number or boolean", key)
	}
	return fmt.Sprint(value), ok
}

func (t *table) text(key, fallback string) string {
	if text, ok := t.scalar(key); ok {
		return strings.TrimSpace(text)
	}
	return fallback
}

func (t *table) required(key string) string {
	text := t.text(key, "")
	if text == "" {
		t.failf(key, "%s needs %q", t.title, key)
	}
	return text
}

func (t *table) flag(key string, fallback bool) bool {
	return t.choice(key, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// choice returns one of the choices, by default the first.
func (t *table) choice(key string, choices ...string) string {
	text := t.text(key, choices[0])
	if !slices.Contains(choices, strings.ToLower(text)) {
		t.failf(key, "%s cannot be %q: it must be one of %q", key, text, choices)
	}
	return strings.ToLower(text)
}

func (t *table) integer(key string) int {
	text := t.text(key, "0")
	n, err := strconv.Atoi(text)
	if err != nil {
		t.failf(key, "%s cannot be %q: it must be a whole number", key, text)
	}
	return n
}

// either returns the value of the one of two keys that is set, and whether that is the second.
func (t *table) either(first, second string) (string, bool) {
	a, b := t.text(first, ""), t.text(second, "")
	if (a == "") == (b == "") {
		t.failf(second, "%s needs either %q or %q", t.title, first, second)
	}
	return cmp.Or(a, b), a == ""
}

// section returns the table under key, which is empty if there is none.
func (t *table) section(key string) *table {
	value, present := t.get(key)
	values, ok := value.(map[string]any)
	if present && !ok {
		t.failf(key, "%s must be a table: write [%s]", key, key)
	}
	return t.doc.table(t.at.key(t.keys[key]), "["+key+"]", values)
}

// each reads and finishes every table of the array under key.
func (t *table) each(key string, read func(*table)) {
	value, present := t.get(key)
	title, form := "[["+key+"]]", "[["+key+"]]"
	if t.title != "" {
		title, form = fmt.Sprintf("%q of %s", key, t.title), key+" = [{ … }]"
	}
	list, ok := value.([]any)
	for i := 0; ok && i < len(list); i++ {
		var values map[string]any
		if values, ok = list[i].(map[string]any); ok {
			item := t.doc.table(t.at.key(t.keys[key]).index(i), title, values)
			read(item)
			item.finish()
		}
	}
	if present && !ok {
		t.failf(key, "%s must be a list of tables: write %s", key, form)
	}
}

// finish refuses the first key that nobody asked for.
func (t *table) finish() {
	for _, key := range t.inOrder() {
		if !slices.Contains(t.known, canonical(key)) {
			t.doc.report(&t.doc.misspelt, t.at.key(key), t.unknown(key))
			return
		}
	}
}

func (t *table) unknown(key string) error {
	what := fmt.Sprintf("unknown setting %.64q", key)
	if t.title != "" {
		what += " in " + t.title
	}
	// In TOML a key belongs to the header above it, which is easy to forget.
	if t.title != "" && slices.ContainsFunc(Settings, func(s Setting) bool { return s.Name == canonical(key) }) {
		return fmt.Errorf("%s; move it to the top of the file, above every [section]", what)
	}
	if name, edits := spelling.Nearest(canonical(key), t.known); edits <= max(2, len(name)/2) {
		return fmt.Errorf("%s; did you mean %q?", what, name)
	}
	return fmt.Errorf("%s; the settings here are %s", what, strings.Join(t.known, ", "))
}
