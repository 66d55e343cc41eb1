package admin

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// Policy gives settings to the destinations whose names it matches.
type Policy struct {
	VHost          string   `json:"vhost,omitempty"`
	Name           string   `json:"name" minLength:"1"`
	Pattern        string   `json:"pattern,omitempty" doc:"A wildcard, such as orders.# or orders.>"`
	Regexp         string   `json:"regexp,omitempty" doc:"In place of a pattern"`
	ApplyTo        string   `json:"apply_to,omitempty" enum:"all,queues,topics,classic_queues,quorum_queues"`
	Rank           int      `json:"rank,omitempty" doc:"A higher rank comes first, however specific the others are"`
	InheritNothing bool     `json:"inherit_nothing,omitempty" doc:"Where it matches, the policies after it do not count"`
	Settings       Settings `json:"settings,omitempty"`
}

// PolicyStatus is a policy that exists.
type PolicyStatus struct {
	Policy
	FromFile bool `json:"from_file"`
}

// Alias is another name for a queue or a topic, such as its JNDI name.
type Alias struct {
	VHost string `json:"vhost,omitempty"`
	define.Alias
}

// AliasStatus is an alias that exists.
type AliasStatus struct {
	Alias
	FromFile bool `json:"from_file"`
}

// Destination is a queue or a topic.
type Destination = define.Destination

// FileRules is the routing that only the configuration file defines.
type FileRules struct {
	VirtualTopics []define.VirtualTopic `json:"virtual_topics"`
	Composites    []define.Composite    `json:"composites"`
}

// InVHost is the request for something of which a virtual host has one.
type InVHost struct {
	VHost string `json:"vhost,omitempty"`
}

// The operations on policies, aliases and the file's routing.
var (
	ListPolicies = newOp("GET /policies", "List policies", lister((*call).policies, policyName))
	GetPolicy    = newOp("GET /policies/{name}", "Show a policy", (*call).getPolicy)
	PutPolicy    = newOp("PUT /policies/{name}", "Create or replace a policy", (*call).putPolicy)
	DeletePolicy = newOp("DELETE /policies/{name}", "Delete a policy", (*call).deletePolicy)

	ListAliases = newOp("GET /aliases", "List aliases", lister((*call).aliases, aliasName))
	PutAlias    = newOp("PUT /aliases/{name}", "Create or replace an alias", func(c *call, a Alias) (None, error) {
		return None{}, about("name", c.host.Aliases.Put(a.Alias))
	})
	DeleteAlias = newOp("DELETE /aliases/{name}", "Delete an alias", (*call).deleteAlias)

	GetFileRules = newOp("GET /rules", "Show the virtual topics and the composite destinations", (*call).fileRules)
)

func policyName(p PolicyStatus) string { return p.Name }
func aliasName(a AliasStatus) string   { return a.Name }

func (c *call) policies() (list []PolicyStatus) {
	for _, d := range c.host.Policies.List() {
		p := d.Value
		list = append(list, PolicyStatus{FromFile: d.FromFile, Policy: Policy{
			VHost: c.vhost, Name: p.Name, Pattern: p.Pattern, Regexp: p.Regexp, ApplyTo: string(cmp.Or(p.ApplyTo, policy.All)),
			Rank: p.Rank, InheritNothing: p.InheritNothing, Settings: SettingsOf(p.Settings),
		}})
	}
	return list
}

func (c *call) getPolicy(r Named) (PolicyStatus, error) {
	return find(c.policies(), "policy", r.Name, policyName)
}

func (p Policy) check() (policy.Policy, error) {
	layer, err := p.Settings.layer("settings")
	checked := policy.Policy{
		Name: p.Name, Pattern: p.Pattern, Regexp: p.Regexp, ApplyTo: policy.Scope(p.ApplyTo), Rank: p.Rank,
		InheritNothing: p.InheritNothing, Settings: layer,
	}
	if _, wrong := policy.Compile([]policy.Policy{checked}); wrong != nil && p.Regexp != "" {
		err = Invalid("regexp", "%v", wrong)
	} else if wrong != nil {
		err = Invalid("pattern", "%v", wrong)
	}
	return checked, err
}

func (c *call) putPolicy(p Policy) (PolicyStatus, error) {
	checked, err := p.check()
	if err == nil {
		err = c.host.Policies.Put(checked)
	}
	if err != nil {
		return PolicyStatus{}, about("name", err)
	}
	return c.getPolicy(Named{Name: p.Name})
}

func (c *call) deletePolicy(r Named) (None, error) {
	if _, err := c.getPolicy(r); err != nil {
		return None{}, err
	}
	return None{}, about("name", c.host.Policies.Delete(r.Name))
}

func (c *call) aliases() (list []AliasStatus) {
	for _, d := range c.host.Aliases.List() {
		list = append(list, AliasStatus{Alias{c.vhost, d.Value}, d.FromFile})
	}
	return list
}

func (c *call) aliasesOf(target string, topic bool) []string {
	list := slices.DeleteFunc(c.aliases(), func(a AliasStatus) bool { return a.Target != target || a.Topic != topic })
	slices.SortStableFunc(list, func(a, b AliasStatus) int { return cmp.Compare(a.Position, b.Position) })
	return names(list, aliasName)
}

// withAliases creates a destination and its aliases. If one of them cannot be made, it makes none.
func (c *call) withAliases(d Destination, aliases []string, create func() error) error {
	list := make([]define.Alias, len(aliases))
	for i, name := range aliases {
		list[i] = define.Alias{Name: name, Target: d.Name, Topic: d.Topic, Position: i}
		if old, missing := c.host.Aliases.Get(name); missing == nil && (old.Value.Target != d.Name || old.Value.Topic != d.Topic) {
			return about("aliases", Errorf(http.StatusConflict, "the alias %q stands for %q already", name, old.Value.Target))
		}
		if err := c.host.Aliases.Check(list[i]); err != nil {
			return about("aliases", err)
		}
	}
	err := create()
	for _, a := range list {
		if old, _ := c.host.Aliases.Get(a.Name); err == nil && !old.FromFile {
			err = c.host.Aliases.Put(a)
		}
	}
	return err
}

func (c *call) deleteAlias(r Named) (None, error) {
	if _, err := find(c.aliases(), "alias", r.Name, aliasName); err != nil {
		return None{}, err
	}
	return None{}, about("name", c.host.Aliases.Delete(r.Name))
}

func destinationOf(d message.Destination) Destination {
	return Destination{Name: d.Name, Topic: d.Topic}
}

func (c *call) fileRules(InVHost) (FileRules, error) {
	rules := FileRules{Composites: append([]define.Composite{}, values(c.host.Composites)...)}
	for _, t := range values(c.host.VirtualTopics) {
		rules.VirtualTopics = append(rules.VirtualTopics, t.Complete())
	}
	slices.SortStableFunc(rules.Composites, func(a, b define.Composite) int { return cmp.Compare(a.Name, b.Name) })
	return rules, nil
}
