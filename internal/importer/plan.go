package importer

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/bridge"
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/define"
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
	arrays   = slices.Concat([]string{"listener", "link"}, definitionTables(), []string{"bridge"})
)

func definitionTables() (names []string) {
	for _, kind := range define.Kinds {
		names = append(names, kind.Table)
	}
	return names
}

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

// check says whether the broker would take the plan. An error names the place in the old files that led to it.
func (p *plan) check(root *node) error {
	values := p.tables[""][0].values()
	for _, name := range sections[1:] {
		values[name] = p.tables[name][0].values()
	}
	for _, kind := range arrays {
		if tables := p.tables[kind]; len(tables) > 0 {
			values[kind] = tomlValue(tables)
		}
	}
	err := config.Check(values)
	if err == nil {
		return nil
	}
	place := root.file
	if wrong, ok := errors.AsType[*config.Error](err); ok {
		err = wrong.Err
		if kind, i := wrong.Table(); i < len(p.tables[kind]) && p.tables[kind][i].from != nil {
			from := p.tables[kind][i].from
			place = fmt.Sprintf("%s:%d", from.file, from.line)
		}
	}
	return fmt.Errorf("%s: Pabal cannot take this: %w", place, err)
}

// write returns the file.
func (p *plan) write(from *origin, roots []*node) string {
	var names []string
	for _, root := range roots {
		names = append(names, filepath.Base(root.file))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# Imported from %s: %s\n", from.name, printable(strings.Join(names, ", ")))
	for _, kind := range slices.Concat(sections, arrays) {
		header := "[[" + kind + "]]\n"
		if slices.Contains(sections, kind) {
			header = strings.TrimPrefix("["+kind+"]\n", "[]\n")
		}
		for _, t := range p.tables[kind] {
			t.writeTo(&out, header)
		}
	}
	return out.String()
}
