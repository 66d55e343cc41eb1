package record

import (
	"fmt"
	"log/slog"
	"reflect"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/store"
)

// StoredQueue is a queue's definition as any release has stored it.
type StoredQueue struct {
	Queue
	Trash *Trash `json:"trash,omitempty"` // the first release kept a trash as a queue of its own, with copies
}

// Upgrade brings queues as they were stored up to date. It returns them, the trash that the first release kept among
// them, and the records that store the changes. No entry has a sequence above top.
func Upgrade(stored []StoredQueue, top store.Seq, log *slog.Logger) (queues []Queue, trash []Trash, changes []store.Definition) {
	for _, q := range stored {
		if t := q.Trash; t != nil {
			t.ID, _ = strconv.ParseUint(strings.TrimPrefix(q.Name, "amq.trash."), 10, 64)
			t.Queue = upgradeQueue(t.Queue, log)
			t.Queue.ID, t.Spans = q.ID, store.Between(1, top)
			trash = append(trash, *t)
			changes = append(changes, commit.Definition(commit.KindQueue, q.Key(), nil), commit.Definition(commit.KindTrash, t.Key(), t))
			continue
		}
		def := upgradeQueue(q.Queue, log)
		if !reflect.DeepEqual(def, q.Queue) {
			changes = append(changes, commit.Definition(commit.KindQueue, def.Key(), def))
		}
		queues = append(queues, def)
	}
	return queues, trash, changes
}

// upgradeQueue gives a definition its kind, which the first release took from the name. It let some clients declare
// the broker's own names: such a queue is set right if the broker has used it, and is otherwise renamed.
func upgradeQueue(def Queue, log *slog.Logger) Queue {
	switch named := KindNamed(def.Name); {
	case def.Kind != OrdinaryKind:
	case def.Subscription != nil:
		def.Kind = SubscriptionKind
	case named == SchedulerKind, named == LinkKind && def.Defaults == nil:
		def = Queue{ID: def.ID, VHost: def.VHost, Name: def.Name, Kind: named, Durable: true, Paused: def.Paused}
	case named != OrdinaryKind:
		name := fmt.Sprintf("renamed-%d.%s", def.ID, def.Name)
		log.Warn("a queue had a name that is the broker's own, and is renamed", "vhost", def.VHost, "queue", def.Name, "to", name)
		def.Name = name
	case def.Name == UnroutedQueue && def.CheckUnrouted(false) != nil:
		def.Origin, def.AutoDelete, def.Arguments, def.Declared = DeadLetters, false, nil, nil
	}
	def.Declared = UpgradeDeclared(def.Arguments, def.Declared)
	return def
}

// UpgradeDeclared adds to the settings of a declaration what the first release did not read from its arguments.
func UpgradeDeclared(arguments map[string]string, settings policy.Layer) policy.Layer {
	if arguments["x-queue-type"] != "quorum" || settings.Decides("always_persistent") {
		return settings
	}
	return settings.With(policy.Must(map[string]any{"always_persistent": true}))
}
