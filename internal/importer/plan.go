package importer

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/bridge"
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/mtls"
)

// plan is the new configuration, while the readers fill it.
type plan struct {
	Options
	usedProfile bool

	tables   map[string][]*table // by kind; the server's settings are under "" and the names of their sections
	byName   map[claim]*table
	taken    map[claim]bool
	aliases  []alias
	open     []*table // the listeners that let anyone in
	unlocked *node    // what says that the whole broker does
	bridges  []bridge.Spec
	warnings Report
}

// claim is a name among those of one kind.
type claim struct{ kind, name string }

// The kinds of table, in the order of the file.
var (
	sections = []string{"", "journal", "sql", "stomp"}
	arrays   = []string{
		"listener", "link", "vhost", "role", "user", "connection_factory", "policy", "queue", "topic", "alias", "subscription",
		"exchange", "binding", "virtual_topic", "composite", "bridge",
	}
)

func newPlan(o Options) *plan {
	p := &plan{Options: o, tables: map[string][]*table{}, byName: map[claim]*table{}, taken: map[claim]bool{}}
	for _, name := range sections {
		p.tables[name] = []*table{{kind: name}}
	}
	return p
}

// add makes a table for a node, from keys and values, which alternate.
func (p *plan) add(kind string, from *node, pairs ...any) *table {
	t := inline(pairs...)
	t.kind, t.from = kind, from
	p.tables[kind] = append(p.tables[kind], t)
	from.carried("[[%s]]", kind)
	return t
}

// ensure returns the table of a kind that has an identity, which it makes like add if there is none.
func (p *plan) ensure(kind, identity string, from *node, pairs ...any) *table {
	key := claim{kind, identity}
	if p.byName[key] == nil {
		p.byName[key] = p.add(kind, from, pairs...)
	}
	from.carried("[[%s]]", kind)
	return p.byName[key]
}

// first reports whether a name is new among those of its kind, and otherwise leaves the node out.
func (p *plan) first(kind, name string, n *node) bool {
	key := claim{kind, name}
	if p.taken[key] {
		n.unsupported("an earlier %s has this name, and that one counts: keep one", kind)
		return false
	}
	p.taken[key] = true
	return true
}

func (p *plan) warn(n *node, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); n != nil && !p.taken[claim{"warning", text}] {
		p.taken[claim{"warning", text}] = true
		p.warnings.note(n, Warning, text)
	}
}

// section returns the table of a server setting, and its key there.
func (p *plan) section(setting string) (*table, string) {
	if name, key, ok := strings.Cut(setting, "."); ok {
		return p.tables[name][0], key
	}
	return p.tables[""][0], setting
}

// server carries a setting of the server over, if Pabal takes its value.
func (p *plan) server(setting string, value any, from *node) bool {
	if value == nil {
		return false
	}
	if _, err := (config.Sources{Flags: map[string]string{setting: fmt.Sprint(value)}}).Load(); err != nil {
		from.unsupported("Pabal's default stays, because %s", strings.TrimPrefix(err.Error(), "--"))
		return false
	}
	t, key := p.section(setting)
	t.set(key, value, from)
	return true
}

func (p *plan) fillServer(n *node, rows ...row) {
	for _, r := range rows {
		kid := n.get(strings.Fields(r.from)...)
		p.server(r.to, r.read(kid), kid)
	}
}

// finish adds what depends on all that the readers have found.
func (p *plan) finish(root *node) {
	p.finishAliases()
	p.finishAccess(root)
}

var errorLine = regexp.MustCompile(`^toml:(\d+): `)

// write returns the file, if the broker would take it.
func (p *plan) write(from *origin, roots []*node) (string, error) {
	var names []string
	for _, root := range roots {
		names = append(names, filepath.Base(root.file))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# Imported from %s: %s\n", from.name, printable(strings.Join(names, ", ")))
	var written []*table
	var starts []int // the line before each
	lines := 1
	for _, kind := range slices.Concat(sections, arrays) {
		header := "[[" + kind + "]]\n"
		if slices.Contains(sections, kind) {
			header = strings.TrimPrefix("["+kind+"]\n", "[]\n")
		}
		for _, t := range p.tables[kind] {
			written, starts = append(written, t), append(starts, lines)
			before := out.Len()
			t.writeTo(&out, header)
			lines += strings.Count(out.String()[before:], "\n")
		}
	}
	// With listen replaced no key store is opened: those, and the secret, are on the broker's machine.
	_, err := config.Sources{
		File: "toml", Text: []byte(out.String()), Flags: map[string]string{"listen": "127.0.0.1:0"},
		Environ: []string{mtls.Variable + "=" + strings.Repeat("0123456789", 4)},
	}.Load()
	if err == nil {
		return out.String(), nil
	}
	place, cause := roots[0].file, strings.TrimPrefix(err.Error(), "toml: ")
	if m := errorLine.FindStringSubmatch(cause); m != nil {
		line, _ := strconv.Atoi(m[1])
		if n := written[max(0, sort.SearchInts(starts, line)-1)].from; n != nil {
			place = fmt.Sprintf("%s:%d", n.file, n.line)
		}
		cause = cause[len(m[0]):]
	}
	return "", fmt.Errorf("%s: Pabal cannot take this: %s", place, cause)
}
