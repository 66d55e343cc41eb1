package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
)

// maxBranches is how many ways out of one node are drawn.
const maxBranches = 25

// node is a place in the drawing of where a message goes.
type node struct {
	Name, Link, Note string
	Router           bool     // it holds no messages
	Labels           []string // what a message needs to come here
	State            string   // after a test, "reached" or "missed"
	Next             []*node
}

// Shown returns the nodes to draw after this one.
func (n *node) Shown() []*node { return n.Next[:min(len(n.Next), maxBranches)] }

// Hidden counts the others.
func (n *node) Hidden() int { return max(0, len(n.Next)-maxBranches) }

// lead adds a way out. Those to one place are drawn as one.
func (n *node) lead(next *node, conditions ...string) {
	label := strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " · ")
	if last := len(n.Next) - 1; last >= 0 && n.Next[last].Link == next.Link { // bindings are listed by target
		next = n.Next[last]
	} else {
		n.Next = append(n.Next, next)
	}
	if label != "" {
		next.Labels = append(next.Labels, label)
	}
}

// drawing unfolds the routing of a virtual host into a tree. It follows each router once, so a cycle ends.
type drawing struct {
	*visit
	bindings   map[string][]admin.Binding // by exchange
	exchanges  map[string]admin.ExchangeStatus
	composites map[define.Destination]define.Composite
	followed   map[string]bool // by link
}

func (v *visit) newDrawing() *drawing {
	d := &drawing{v, map[string][]admin.Binding{}, map[string]admin.ExchangeStatus{}, map[define.Destination]define.Composite{}, map[string]bool{}}
	for _, b := range ask(v, admin.ListBindings, admin.BindingListing{Listing: v.whole()}).Items {
		d.bindings[b.Exchange] = append(d.bindings[b.Exchange], b)
	}
	for _, e := range ask(v, admin.ListExchanges, v.whole()).Items {
		d.exchanges[e.Name] = e
	}
	for _, c := range ask(v, admin.GetRules, admin.InVHost{VHost: v.VHost}).Composites {
		d.composites[c.Destination] = c
	}
	return d
}

func (d *drawing) first(n *node) bool {
	defer func() { d.followed[n.Link] = true }()
	return !d.followed[n.Link]
}

func (d *drawing) leaf(queue string) *node {
	return &node{Name: queue, Link: d.At("queues", queue), Note: d.Say("queue")}
}

func (d *drawing) exchange(name string) *node {
	e := d.exchanges[name]
	n := &node{Name: name, Link: d.At("exchanges", name), Note: d.Say("{0} exchange", e.Kind.String()), Router: true}
	if !d.first(n) {
		return n
	}
	for _, b := range d.bindings[name] {
		next := d.leaf(b.Queue)
		if b.ToExchange != "" {
			next = d.exchange(b.ToExchange)
		}
		n.lead(next, b.Key, headerConditions(b), b.Selector)
	}
	if _, exists := d.exchanges[e.Alternate]; exists {
		n.lead(d.exchange(e.Alternate), d.Say("otherwise"))
	}
	return n
}

func headerConditions(b admin.Binding) string {
	var conditions []string
	headers := admin.PropertiesOf(b.Headers)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		conditions = append(conditions, name+"="+text(headers[name]))
	}
	if b.AnyHeader {
		return strings.Join(conditions, " | ")
	}
	return strings.Join(conditions, " & ")
}

func (d *drawing) topic(name string) *node {
	n := &node{Name: name, Link: d.At("topics", name), Note: d.Say("topic"), Router: true}
	if !d.first(n) || d.forward(n, define.Destination{Name: name, Topic: true}) {
		return n
	}
	t, _ := find(d.visit, admin.GetTopic, admin.Named{VHost: d.VHost, Name: name})
	for _, q := range t.QueueList {
		next := d.leaf(q.Name)
		if q.Subscription == nil {
			n.lead(next, q.Selector)
			continue
		}
		next.Note = d.Say("subscription")
		n.lead(next, q.Subscription.Selector)
	}
	return n
}

func (d *drawing) queue(name string) *node {
	if _, composite := d.composites[define.Destination{Name: name}]; !composite {
		return d.leaf(name)
	}
	n := &node{Name: name, Link: with(d.At("route"), "kind", "queue", "name", name), Note: d.Say("composite"), Router: true}
	if d.first(n) && !d.forward(n, define.Destination{Name: name}) {
		n.lead(d.leaf(name))
	}
	return n
}

// forward adds the targets of a composite, and says whether they are all that gets its messages.
func (d *drawing) forward(n *node, from define.Destination) (only bool) {
	for _, to := range d.composites[from].To {
		conditions := []string{to.Selector}
		if to.Exclusive {
			conditions = append(conditions, d.Say("exclusive"))
		}
		if to.Topic {
			n.lead(d.topic(to.Name), conditions...)
		} else {
			n.lead(d.queue(to.Name), conditions...)
		}
	}
	return d.composites[from].ForwardOnly
}

// mark shows which ways lead to the queues that a message reaches, and adds any that the drawing lacks.
func (d *drawing) mark(root *node, reached []string) *node {
	drawn := map[string]bool{}
	root.mark(reached, drawn)
	for _, name := range reached {
		if !drawn[name] {
			root.lead(d.leaf(name))
		}
	}
	root.mark(reached, drawn)
	return root
}

func (n *node) mark(reached []string, drawn map[string]bool) {
	n.State = "missed"
	if _, found := slices.BinarySearch(reached, n.Name); found && !n.Router {
		n.State, drawn[n.Name] = "reached", true
	}
	for _, next := range n.Next {
		if next.mark(reached, drawn); next.State == "reached" {
			n.State = next.State
		}
	}
	slices.SortStableFunc(n.Next, func(a, b *node) int { return cmp.Compare(b.State, a.State) }) // the reached are never hidden
}
