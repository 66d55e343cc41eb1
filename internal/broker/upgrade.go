package broker

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/store"
)

// storedQueue is a queue's definition as any release has stored it.
type storedQueue struct {
	queueDef
	Trash *trashDef `json:"trash,omitempty"` // the first release kept a trash as a queue of its own, with copies
}

// upgrade brings the queues of a store of the first release up to date, in one batch. It does nothing to later ones.
// No entry has a sequence above top.
func (b *Broker) upgrade(r *recovered, top store.Seq) {
	var records []store.Definition
	var queues []storedQueue
	for _, q := range r.queues {
		if t := q.Trash; t != nil {
			t.ID, _ = strconv.ParseUint(strings.TrimPrefix(q.Name, "amq.trash."), 10, 64)
			t.Queue = b.upgradeQueue(t.Queue)
			t.Queue.ID, t.Spans = q.ID, store.Between(1, top)
			r.trash = append(r.trash, *t)
			records = append(records,
				store.Definition{Kind: kindQueue, Key: q.key()}, store.Definition{Kind: kindTrash, Key: t.key(), Value: encode(t)})
			continue
		}
		def := b.upgradeQueue(q.queueDef)
		if !reflect.DeepEqual(def, q.queueDef) {
			records = append(records, store.Definition{Kind: kindQueue, Key: def.key(), Value: encode(def)})
		}
		queues = append(queues, storedQueue{queueDef: def})
	}
	r.queues = queues
	b.store().Append(&store.Batch{Definitions: records})
}

// upgradeQueue gives a definition its kind, which the first release took from the name. It let some clients declare
// the broker's own names: such a queue is set right if the broker has used it, and is otherwise renamed.
func (b *Broker) upgradeQueue(def queueDef) queueDef {
	switch named := kindNamed(def.Name); {
	case def.Kind != ordinaryKind:
	case def.Subscription != nil:
		def.Kind = subscriptionKind
	case named == schedulerKind, named == linkKind && def.Defaults == nil:
		def = queueDef{ID: def.ID, VHost: def.VHost, Name: def.Name, Kind: named, Durable: true, Paused: def.Paused}
	case named != ordinaryKind:
		name := fmt.Sprintf("renamed-%d.%s", def.ID, def.Name)
		b.log.Warn("a queue had a name that is the broker's own, and is renamed", "vhost", def.VHost, "queue", def.Name, "to", name)
		def.Name = name
	case def.Name == UnroutedQueue && checkUnrouted(&def, nil) != nil:
		def.Origin, def.AutoDelete, def.Arguments, def.Declared = deadLetters, false, nil, nil
	}
	if def.Arguments["x-queue-type"] == "quorum" && !def.Declared.Decides("always_persistent") {
		def.Declared = def.Declared.With(policy.Must(map[string]any{"always_persistent": true}))
	}
	return def
}
