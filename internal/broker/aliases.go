package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
)

// loadAliases makes the table of aliases agree with their catalog.
func (v *vhost) loadAliases() {
	byKey := map[string][]define.Alias{}
	for _, a := range v.aliases.values() {
		key := define.AliasKey(a.Name)
		byKey[key] = append(byKey[key], a)
	}
	v.aliasTable.replace(byKey, slices.Equal, v.reroute)
}

func (v *vhost) aliasChanged(ch change[define.Alias]) error {
	key := define.AliasKey(ch.name)
	sameKey := slices.DeleteFunc(slices.Clone(v.aliasTable.get(key)), func(a define.Alias) bool { return a.Name == ch.name })
	if ch.after != nil {
		sameKey = append(sameKey, *ch.after)
	}
	v.reroute()
	if len(sameKey) == 0 {
		v.aliasTable.delete(key)
	} else {
		v.aliasTable.set(key, sameKey)
	}
	return nil
}

// canonical returns the destination that a client means. It needs no lock.
func (v *vhost) canonical(d message.Destination) message.Destination {
	if sameKey := v.aliasTable.get(define.AliasKey(d.Name)); len(sameKey) > 0 && !d.Temporary {
		if a := sameKey[len(sameKey)-1]; a.Topic == d.Topic {
			d.Name = a.Target
		}
	}
	return d
}

// rename gives a message that was sent to an alias the name of its destination.
func (v *vhost) rename(m *message.Message, temporary bool) {
	if topic := m.Exchange == message.TopicExchange; topic || m.Exchange == "" {
		m.RoutingKey = v.canonical(message.Destination{Name: m.RoutingKey, Topic: topic, Temporary: temporary}).Name
	}
}

func (v *vhost) queueName(name string) string {
	return v.canonical(message.Destination{Name: name}).Name
}
