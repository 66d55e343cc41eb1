package vhost

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/catalog"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
)

// loadAliases makes the table of aliases agree with their catalog.
func (v Editor) loadAliases() {
	byKey := map[string][]define.Alias{}
	for _, a := range v.Aliases.Values() {
		key := define.AliasKey(a.Name)
		byKey[key] = append(byKey[key], a)
	}
	v.aliasTable.replace(byKey, slices.Equal, v.Reroute)
}

func (v Editor) aliasChanged(ch catalog.Change[define.Alias]) error {
	key := define.AliasKey(ch.Name)
	sameKey := slices.DeleteFunc(slices.Clone(v.aliasTable.get(key)), func(a define.Alias) bool { return a.Name == ch.Name })
	if ch.After != nil {
		sameKey = append(sameKey, *ch.After)
	}
	v.Reroute()
	if len(sameKey) == 0 {
		v.aliasTable.delete(key)
	} else {
		v.aliasTable.set(key, sameKey)
	}
	return nil
}

// Canonical returns the destination that a client means.
func (v *VHost) Canonical(d message.Destination) message.Destination {
	if sameKey := v.aliasTable.get(define.AliasKey(d.Name)); len(sameKey) > 0 && !d.Temporary {
		if a := sameKey[len(sameKey)-1]; a.Topic == d.Topic {
			d.Name = a.Target
		}
	}
	return d
}

// checkNoAlias fails for a name under which no client could reach a queue.
func (v *VHost) checkNoAlias(name string) error {
	if target := v.QueueName(name); target != name {
		return fault.New(fault.Mismatch, "'%s' is an alias of queue '%s': choose another name, or delete the alias", name, target)
	}
	return nil
}

// checkAliases fails if the file's definitions would hide a queue behind an alias, or contradict a stored alias. A start goes
// on where one of the file's aliases does, since only a running broker can mend that.
func (p *vhostPlan) checkAliases(v Editor) error {
	stored := map[string][]define.Alias{}
	for _, a := range v.Aliases.Values() {
		if d, _ := v.Aliases.Get(a.Name); !d.FromFile {
			key := define.AliasKey(a.Name)
			stored[key] = append(stored[key], a)
		}
	}
	for name := range p.queues {
		if err := v.checkNoAlias(name); err != nil && stored[define.AliasKey(name)] != nil && v.Queue(name) == nil {
			return err
		}
	}
	for _, a := range p.Aliases {
		inForce, _ := v.Aliases.Get(a.Name)
		switch err := a.CheckAmong(stored[define.AliasKey(a.Name)], v.Queue(a.Name) != nil); {
		case err == nil || inForce.FromFile:
		case v.recovered.Load():
			return err
		default:
			v.Log.Warn("take an alias out of the file, and reload", "vhost", v.name, "why", err)
		}
	}
	return nil
}

// rename gives a message that was sent to an alias the name of its destination.
func (v *VHost) rename(m *message.Message, temporary bool) {
	if topic := m.Exchange == message.TopicExchange; topic || m.Exchange == "" {
		m.RoutingKey = v.Canonical(message.Destination{Name: m.RoutingKey, Topic: topic, Temporary: temporary}).Name
	}
}

// QueueName returns the name of the queue that a client means.
func (v *VHost) QueueName(name string) string {
	return v.Canonical(message.Destination{Name: name}).Name
}
