package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/selector"
)

// importers is how many definitions are made at a time, so that they share their syncs.
const importers = 64

// Imported counts the definitions of an import.
type Imported struct {
	Applied int64 `json:"applied"`
	Kept    int64 `json:"kept" doc:"Those that the configuration file defines, which stay as it has them"`
}

// ImportDefinitions adds and replaces, and deletes nothing. It checks each definition by itself before it applies
// any. It stops at one that does not fit what the broker has, and may then be repeated.
var ImportDefinitions = newOp("POST /definitions", "Import definitions", (*call).importDefinitions, bulky)

// section is the definitions of one kind.
type section struct {
	field  string
	length int
	check  func(i int) error
	apply  func(i int) (fromFile bool, err error)
}

// sectionOf takes a function that checks a definition, and returns one that applies it in its virtual host.
func sectionOf[T any](c *call, field string, list []T, plan func(T) (vhost string, apply step, err error)) section {
	return section{
		field: field, length: len(list),
		check: func(i int) error {
			_, _, err := plan(list[i])
			return err
		},
		apply: func(i int) (bool, error) {
			inside := *c
			vhost, apply, _ := plan(list[i])
			if err := inside.enter(vhost); err != nil {
				return false, err
			}
			return apply(&inside)
		},
	}
}

type step func(*call) (fromFile bool, err error)

func (s section) blame(i int, err error) error {
	if err == nil {
		return nil
	}
	e, place := *AsError(err), fmt.Sprintf("%s[%d]", s.field, i)
	if e.Detail = place + ": " + e.Detail; e.Field != "" {
		place += "." + e.Field
	}
	e.Field = place
	return &e
}

func (c *call) sections(d Definitions) []section {
	users := c.after(d.Users, d.Roles)
	return []section{
		sectionOf(c, "vhosts", d.VHosts, planVHost),
		sectionOf(c, "policies", d.Policies, planPolicy),
		sectionOf(c, "exchanges", d.Exchanges, planExchange),
		sectionOf(c, "queues", d.Queues, planQueue),
		sectionOf(c, "topics", d.Topics, planTopic),
		sectionOf(c, "subscriptions", d.Subscriptions, planSubscription),
		sectionOf(c, "bindings", d.Bindings, planBinding),
		sectionOf(c, "aliases", d.Aliases, planAlias),
		sectionOf(c, "connection_factories", d.Factories, func(f define.ConnectionFactory) (string, step, error) {
			return "", put(c.Broker.Factories, f.Name, f), invalid(f.Check())
		}),
		sectionOf(c, "roles", d.Roles, func(r auth.Role) (string, step, error) {
			return "", put(c.Broker.Roles, r.Name, r), invalid(r.Check())
		}),
		sectionOf(c, "users", d.Users, func(u auth.User) (string, step, error) {
			return "", put(c.Broker.Users, u.Name, u), invalid(users.CheckUser(u))
		}),
	}
}

func (c *call) importDefinitions(d Definitions) (Imported, error) {
	c.changingUsers.Lock()
	defer c.changingUsers.Unlock()
	sections := c.sections(d)
	for _, s := range sections {
		for i := range s.length {
			if err := s.check(i); err != nil {
				return Imported{}, s.blame(i, err)
			}
		}
	}
	if err := keepsAdministrator("users", c.after(d.Users, d.Roles)); err != nil {
		return Imported{}, err
	}
	var applied, kept atomic.Int64
	for _, s := range sections {
		group, ctx := errgroup.WithContext(context.WithoutCancel(c.ctx)) // half of the users might lock everyone out
		group.SetLimit(importers)
		for i := 0; i < s.length && ctx.Err() == nil; i++ {
			group.Go(func() error {
				fromFile, err := s.apply(i)
				if fromFile {
					kept.Add(1)
				} else if err == nil {
					applied.Add(1)
				}
				return s.blame(i, err)
			})
		}
		if err := group.Wait(); err != nil {
			e := AsError(err)
			e.Detail += fmt.Sprintf(" (%d other definitions have been applied; mend this one, and import again)", applied.Load())
			return Imported{}, e
		}
	}
	return Imported{Applied: applied.Load(), Kept: kept.Load()}, nil
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return Invalid("", "%v", err)
}

func checkSelector(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if _, err := selector.Compile(text); err != nil {
		return Invalid("selector", "%v", err)
	}
	return nil
}

func noAliases(aliases []string) error {
	if len(aliases) > 0 {
		return Invalid("aliases", "in an import they have a list of their own")
	}
	return nil
}

func put[T any](catalog *broker.Catalog[T], name string, value T) step {
	return func(*call) (bool, error) {
		if old, _ := catalog.Get(name); old.FromFile {
			return true, nil
		}
		return false, catalog.Put(value)
	}
}

func planVHost(v Global) (string, step, error) {
	return "", func(c *call) (bool, error) { return false, c.Broker.CreateVHost(v.Name) }, nil
}

func planPolicy(p Policy) (string, step, error) {
	checked, err := p.check()
	return p.VHost, func(c *call) (bool, error) { return put(c.host.Policies, p.Name, checked)(c) }, err
}

func planAlias(a Alias) (string, step, error) {
	return a.VHost, func(c *call) (bool, error) { return put(c.host.Aliases, a.Name, a.Alias)(c) }, nil
}

func planTopic(t NewTopic) (string, step, error) {
	defaults, err := t.Defaults.layer("defaults")
	return t.VHost, func(c *call) (bool, error) {
		return put(c.host.DefinedTopics, t.Name, define.Topic{Name: t.Name, Defaults: defaults})(c)
	}, cmp.Or(err, noAliases(t.Aliases))
}

func planExchange(e Exchange) (string, step, error) {
	return e.VHost, func(c *call) (bool, error) { return false, c.host.DeclareExchange(e.spec()) }, nil
}

func planBinding(b NewBinding) (string, step, error) {
	spec, err := b.spec()
	return b.VHost, func(c *call) (bool, error) { return false, c.host.Bind(spec) }, cmp.Or(err, checkSelector(b.Selector))
}

func planSubscription(s NewSubscription) (string, step, error) {
	return s.VHost, func(c *call) (bool, error) {
		err := c.host.CreateSubscription(s.definition())
		if fault.CodeOf(err) != fault.InUse {
			return false, err
		}
		q, missing := c.getSubscription(SubscriptionName{Name: s.Name, ClientID: s.ClientID})
		if old := q.Subscription; missing == nil && (q.FromFile || old.Topics[0] == s.Topic && old.Selector == s.Selector && old.NoLocal == s.NoLocal) {
			return q.FromFile, nil
		}
		return false, err
	}, checkSelector(s.Selector)
}

func planQueue(q QueueDefinition) (string, step, error) {
	declaration := cmp.Or(q.Declaration, &Declaration{})
	settings, err := q.Settings.layer("settings")
	defaults, defaultsErr := q.Defaults.layer("defaults")
	declared, declaredErr := declaration.Settings.layer("declaration.settings")
	return q.VHost, func(c *call) (fromFile bool, err error) {
		switch old, missing := c.host.Queue(q.Name); {
		case old.FromFile:
			return true, nil
		case q.Declaration != nil:
			_, err = c.host.DeclareQueue(broker.QueueSpec{
				Name: q.Name, Durable: true, AutoDelete: declaration.AutoDelete, Arguments: declaration.Arguments, Settings: declared, Defaults: defaults,
			})
		case missing != nil:
			err = c.host.CreateQueue(define.Queue{Name: q.Name, Selector: q.Selector, Settings: settings}, defaults)
		}
		if err != nil {
			return false, err
		}
		return false, c.host.ChangeQueue(q.Name, broker.QueueChange{Set: settings, Selector: &q.Selector, Paused: &q.Paused})
	}, cmp.Or(err, defaultsErr, declaredErr, checkSelector(q.Selector), noAliases(q.Aliases))
}
