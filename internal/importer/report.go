package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/spelling"
)

// Verdict is what became of a setting.
type Verdict int

// The verdicts, in the order of a report: what needs attention stands last, where it is seen.
const (
	Carried Verdict = iota + 1
	Needless
	Unsupported
	Warning
	Mistake
)

func (v Verdict) String() string {
	return [...]string{"", "carried over", "not needed", "unsupported", "warning", "error"}[v]
}

// Entry is a line of a report. It holds no secret, but may hold any character.
type Entry struct {
	File    string
	Line    int
	Verdict Verdict
	Text    string
}

func (e Entry) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", e.File, e.Line, e.Verdict, e.Text)
}

// Report accounts for every messaging setting of the files.
type Report []Entry

// Count returns how many entries have a verdict.
func (r Report) Count(v Verdict) (n int) {
	for _, e := range r {
		if e.Verdict == v {
			n++
		}
	}
	return n
}

func (p *plan) report(roots []*node) (r Report) {
	for _, root := range roots {
		start := len(r)
		r.add(root, false, false)
		slices.SortStableFunc(r[start:], func(a, b Entry) int { return cmp.Compare(a.Line, b.Line) })
	}
	r = append(r, p.warnings...)
	slices.SortStableFunc(r, func(a, b Entry) int { return cmp.Compare(a.Verdict, b.Verdict) })
	return r
}

func (r *Report) note(n *node, v Verdict, text string) {
	*r = append(*r, Entry{n.file, n.line, v, text})
}

// add accounts for a node and all below it. Where the verdict of one above covers it, only mistakes are left to tell.
func (r *Report) add(n *node, inScope, covered bool) {
	if n.written != "" {
		r.note(n, Mistake, fmt.Sprintf("unknown %s %.64q; did you mean %q?", n.noun(), n.written, n.name))
	}
	switch {
	case covered && n.verdict != Mistake, n.absent:
	case n.verdict != 0:
		r.note(n, n.verdict, n.label()+n.contents()+": "+strings.Join(n.notes, "; "))
	case inScope && !n.seen && n.parent.otherwise != "":
		r.note(n, Needless, n.label()+n.below()+": "+n.parent.otherwise)
		covered = true
	case inScope && !n.seen:
		r.note(n, Unsupported, n.label()+n.below()+": "+n.stranger(len(*r) < 2000))
		covered = true
	case n.unused != "":
		r.note(n, Needless, n.label()+": "+n.unused)
	case inScope && n.plain() != "" && !n.read:
		r.note(n, Unsupported, n.label()+": its text is not carried over; if it refers to something, write that in its place")
	case inScope && n.plain() != "" && (n.line != n.parent.line || !slices.Contains(identifiers, n.name)):
		r.note(n, Carried, n.label())
	}
	for _, kid := range n.kids {
		r.add(kid, inScope || n.scope, covered || n.whole)
	}
}

func (n *node) noun() string {
	switch {
	case n.attribute:
		return "attribute"
	case n.scalar != nil || n.root().name == jsonRoot:
		return "key"
	}
	return "element"
}

func (n *node) root() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

const notFollowed = "other files are not followed: put what that one holds in its place"

func (n *node) stranger(suggest bool) string {
	if n.name == "include" || n.name == "import" {
		return notFollowed
	}
	if suggest {
		if near := spelling.Suggest(n.name, n.parent.asked); near != "" {
			return fmt.Sprintf("the importer does not know this %s, and has left it out; did you mean %q?", n.noun(), near)
		}
	}
	return "the importer does not know this " + n.noun() + " here, and has left it out: check that nothing depends on it"
}

// identifiers are the children that tell a node from others of its kind.
var identifiers = []string{"name", "match", "physicalName", "username", "user", "queue", "topic", "source", "type"}

func (n *node) title() (title string, identified bool) {
	for _, name := range identifiers {
		if text := n.peekFew(name).plain(); text != "" {
			return fmt.Sprintf("%.64s %.80q", n.name, text), true
		}
	}
	return fmt.Sprintf("%.64s", n.name), false
}

// peekFew is peek among the first children, so that naming each child of a large node stays quick.
func (n *node) peekFew(name string) *node {
	few := node{kids: n.kids[:min(len(n.kids), 24)]}
	return few.peek(name)
}

// label names a node, after the nearest one above it that has a name of its own.
func (n *node) label() string {
	label, identified := n.title()
	for above := n.parent; above != nil && !identified && !above.scope; above = above.parent {
		var title string
		if title, identified = above.title(); identified || above == n.parent {
			label = title + " " + label
		}
	}
	return label
}

func (n *node) contents() string {
	if n.whole {
		return n.below()
	}
	return ""
}

// below lists what a verdict covers, with the lines that are not the node's own.
func (n *node) below() string {
	var names []string
	for kid := range n.all() {
		switch {
		case kid == n || kid.absent || kid.kids != nil || kid.line == n.line && kid.name == "name":
		case len(names) == 24:
			return " (" + strings.Join(names, ", ") + ", …)"
		case kid.line == n.line:
			names = append(names, fmt.Sprintf("%.64s", kid.name))
		default:
			names = append(names, fmt.Sprintf("%.64s:%d", kid.name, kid.line))
		}
	}
	if names == nil {
		return ""
	}
	return " (" + strings.Join(names, ", ") + ")"
}
