package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pabal-mq/pabal/internal/policy"
)

// table is a TOML table of the new file. A value is a string, an int64, a float64, a bool, a []string, a *table or a
// []*table.
type table struct {
	kind    string // what stands in its header; empty for an inline one
	from    *node
	comment string
	pairs   []pair
}

type pair struct {
	key     string
	value   any
	comment string
}

// inline returns a table of keys and values, which alternate.
func inline(pairs ...any) *table {
	t := &table{}
	for i := 0; i < len(pairs); i += 2 {
		t.put(pairs[i].(string), pairs[i+1])
	}
	return t
}

func (t *table) index(key string) int {
	return slices.IndexFunc(t.pairs, func(p pair) bool { return p.key == key })
}

func (t *table) get(key string) any {
	if i := t.index(key); i >= 0 {
		return t.pairs[i].value
	}
	return nil
}

// put adds or replaces a value, unless it is nil.
func (t *table) put(key string, value any) {
	switch i := t.index(key); {
	case value == nil:
	case i >= 0:
		t.pairs[i] = pair{key: key, value: value}
	default:
		t.pairs = append(t.pairs, pair{key: key, value: value})
	}
}

// push adds an inline table to a list.
func (t *table) push(key string, item *table) {
	list, _ := t.get(key).([]*table)
	t.put(key, append(list, item))
}

// fallback sets what the old broker did without being told.
func (t *table) fallback(key string, value any, comment string) {
	if t.index(key) < 0 && value != nil {
		t.pairs = append(t.pairs, pair{key, value, comment})
	}
}

var policyNames = policy.Names()

// set carries a setting over.
func (t *table) set(key string, value any, from *node) {
	if value == nil {
		return
	}
	if _, isPolicy := slices.BinarySearch(policyNames, key); isPolicy {
		if err := new(policy.Layer).Set(key, value); err != nil {
			from.unsupported("%v", err)
			return
		}
	}
	t.put(key, value)
	if isSecret(key) && value != "memory" {
		from.carried("%s", key)
	} else {
		from.carried("%s = %.200s", key, literal(value))
	}
}

// row maps a setting of the old broker to one of Pabal's.
type row struct {
	from, to string // from may have several spellings
	read     func(*node) any
}

func (t *table) fill(n *node, rows ...row) {
	for _, r := range rows {
		kid := n.get(strings.Fields(r.from)...)
		t.set(r.to, r.read(kid), kid)
	}
}

// values returns the table as reading its TOML would give it.
func (t *table) values() map[string]any {
	values := map[string]any{}
	for _, p := range t.pairs {
		values[p.key] = tomlValue(p.value)
	}
	return values
}

func tomlValue(value any) any {
	list := []any{}
	switch v := value.(type) {
	case *table:
		return v.values()
	case []*table:
		for _, item := range v {
			list = append(list, item.values())
		}
	case []string:
		for _, item := range v {
			list = append(list, item)
		}
	default:
		return value
	}
	return list
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (p pair) String() string {
	if !bareKey.MatchString(p.key) {
		p.key = literal(p.key)
	}
	return p.key + " = " + literal(p.value)
}

func literal(value any) string {
	var items []string
	switch v := value.(type) {
	case string:
		return `"` + printable(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(v)) + `"`
	case []string:
		for _, item := range v {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case *table:
		for _, p := range v.pairs {
			items = append(items, p.String())
		}
		return "{ " + strings.Join(items, ", ") + " }"
	case []*table:
		for _, item := range v {
			items = append(items, "  "+literal(item)+",\n")
		}
		return "[\n" + strings.Join(items, "") + "]"
	}
	return fmt.Sprint(value)
}

// printable escapes what would end a string or a comment, or what a terminal would obey.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&out, `\u%04X`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (t *table) writeTo(out *strings.Builder, header string) {
	if len(t.pairs) == 0 {
		return
	}
	out.WriteString("\n")
	if t.comment != "" {
		out.WriteString("# " + printable(t.comment) + "\n")
	}
	out.WriteString(header)
	for _, p := range t.pairs {
		out.WriteString(p.String())
		if p.comment != "" {
			out.WriteString(" # " + printable(p.comment))
		}
		out.WriteString("\n")
	}
}
