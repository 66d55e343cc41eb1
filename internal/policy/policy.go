package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// Policy gives settings to the destinations whose names it matches. On a topic, they apply to the queue of each
// subscription.
type Policy struct {
	Pattern        string // a wildcard in either dialect; or
	Regexp         string // a regular expression, which may match anywhere in the name
	ApplyTo        Scope
	Rank           int  // a higher rank comes first, however specific the others are
	InheritNothing bool // where it matches, the policies after it do not count
	Settings       Layer
}

// Scope is the kind of destination that a policy is for.
type Scope string

// The scopes. An empty one means All.
const (
	All    Scope = "all"
	Queues Scope = "queues"
	Topics Scope = "topics"
)

// Set is policies in their order of precedence. The zero value has none.
type Set struct{ ordered []compiled }

type compiled struct {
	Policy
	pattern route.Pattern
	regexp  *regexp.Regexp
}

// Compile checks policies and orders them: by rank, then exact names, wildcards from the most specific, and
// regular expressions. Among equals, the earlier one comes first.
func Compile(policies []Policy) (Set, error) {
	var set Set
	for _, p := range policies {
		p.Pattern = strings.TrimSpace(p.Pattern)
		c, err := compile(p)
		if err != nil {
			return Set{}, fmt.Errorf("policy %q: %w", p.Pattern+p.Regexp, err)
		}
		set.ordered = append(set.ordered, c)
	}
	slices.SortStableFunc(set.ordered, func(a, b compiled) int {
		return cmp.Or(cmp.Compare(b.Rank, a.Rank), specificity(a, b))
	})
	return set, nil
}

func compile(p Policy) (c compiled, err error) {
	c.Policy = p
	c.ApplyTo = Scope(strings.ToLower(strings.TrimSpace(string(cmp.Or(p.ApplyTo, All)))))
	switch {
	case c.ApplyTo != All && c.ApplyTo != Queues && c.ApplyTo != Topics:
		err = fmt.Errorf("it cannot apply to %q: say %q, %q or %q", p.ApplyTo, Queues, Topics, All)
	case (p.Pattern == "") == (p.Regexp == ""):
		err = errors.New("give it either a pattern or a regular expression")
	case p.Regexp != "":
		c.regexp, err = regexp.Compile(p.Regexp)
	default:
		c.pattern = route.ParsePattern(p.Pattern, route.Either)
	}
	return c, err
}

func specificity(a, b compiled) int {
	switch {
	case a.regexp == nil && b.regexp == nil:
		return a.pattern.Compare(b.pattern)
	case a.regexp == nil:
		return -1
	case b.regexp == nil:
		return 1
	}
	return 0
}

func (c *compiled) matches(d message.Destination) bool {
	switch {
	case c.ApplyTo == Queues && d.Topic, c.ApplyTo == Topics && !d.Topic:
		return false
	case c.regexp != nil:
		return c.regexp.MatchString(d.Name)
	}
	return c.pattern.Match(d.Name)
}

// Resolve returns the settings of a destination. Field by field, what its client declared comes first, then the
// policies in order, then its creation defaults. Where the client and a policy both set a limit, the lower wins.
func (set Set) Resolve(d message.Destination, declared, defaults Layer) Settings {
	var matching []Layer
	for i := range set.ordered {
		if c := &set.ordered[i]; c.matches(d) {
			matching = append(matching, c.Settings)
			if c.InheritNothing {
				break
			}
		}
	}
	s := Defaults()
	defaults.applyTo(&s)
	for _, layer := range slices.Backward(matching) {
		layer.applyTo(&s)
	}
	declared.applyTo(&s)
	for name, value := range declared {
		first := slices.IndexFunc(matching, func(l Layer) bool { return l.has(name) })
		if known := settings[name]; known.lower != nil && first >= 0 {
			known.apply(&s, known.lower(value, matching[first][name]))
		}
	}
	s.DeadLetterQueue = strings.ReplaceAll(s.DeadLetterQueue, "{queue}", d.Name)
	s.ExpiryQueue = strings.ReplaceAll(s.ExpiryQueue, "{queue}", d.Name)
	return s
}
