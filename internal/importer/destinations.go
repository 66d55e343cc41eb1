package importer

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
)

// The kinds of destination.
const (
	queue = "queue"
	topic = "topic"
)

type destination struct{ kind, name string }

// declare defines a destination. It returns nil if that cannot be.
func (p *plan) declare(d destination, from *node) *table {
	if d.kind == "" || d.name == "" {
		from.unsupported("it has no name or no type, and is left out")
		return nil
	}
	if d.kind == queue && !legalQueue(d.name, from) {
		return nil
	}
	return p.ensure(d.kind, d.name, from, "name", d.name)
}

// legalQueue reports whether a queue can have a name, and otherwise leaves the node out.
func legalQueue(name string, n *node) bool {
	err := define.CheckQueueName(name)
	if err != nil {
		n.unsupported("it is left out, because %v", err)
	}
	return err == nil
}

func (p *plan) declared(d destination) bool { return p.byName[claim(d)] != nil }

// forward adds a target to the composite of a destination.
func (p *plan) forward(from, to destination, selector any, n *node) (composite, target *table) {
	composite = p.ensure("composite", from.kind+" "+from.name, n, from.kind, from.name)
	target = inline(to.kind, to.name, "selector", selector)
	composite.push("to", target)
	return composite, target
}

type alias struct {
	name   string
	target destination
	from   *node
}

// finishAliases waits for the end, because an alias must not hide a destination that is defined later.
func (p *plan) finishAliases() {
	targets := map[string]destination{}
	for _, a := range p.aliases {
		key := define.AliasKey(a.name)
		other, taken := targets[key]
		switch {
		case a.name == "":
		case a.name == a.target.name:
			a.from.carried("the destination has this name already")
		case taken && other != a.target:
			a.from.unsupported("%.80q is the JNDI name of %.80q too, and that one counts: rename one", a.name, other.name)
		case key != a.target.name && p.declared(destination{a.target.kind, key}):
			a.from.unsupported("%.80q would hide the %s of that name: rename one", a.name, a.target.kind)
		default:
			targets[key] = a.target
			p.ensure("alias", a.name, a.from, "name", a.name, a.target.kind, a.target.name)
		}
	}
}

// factory defines a connection factory with its JNDI names. It returns nil if its own name is taken.
func (p *plan) factory(n *node, name string, entries []*node, names func(*node) []string) *table {
	if name == "" || !p.first("connection factory", define.AliasKey(name), n) {
		return nil
	}
	t := p.ensure("connection_factory", define.AliasKey(name), n, "name", name)
	for _, entry := range entries {
		for _, alias := range names(entry) {
			key := define.AliasKey(alias)
			owner := cmp.Or(p.byName[claim{t.kind, key}], t)
			p.byName[claim{t.kind, key}], p.taken[claim{"connection factory", key}] = owner, true
			if aliases, _ := owner.get("aliases").([]string); alias != owner.get("name") && !slices.Contains(aliases, alias) {
				owner.put("aliases", append(aliases, alias))
			}
			if entry.carried("a name of the factory %.80q", owner.get("name")); owner != t {
				p.warn(entry, "%.80q goes to the earlier factory %.80q, because a name is the same with and without java:/", alias, owner.get("name"))
			}
		}
	}
	return t
}
