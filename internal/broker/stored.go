package broker

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/store"
)

// The kinds of definition in a store. A value is a version byte, and then JSON.
const (
	kindLease    = "lease"    // no key
	kindQueue    = "queue"    // by its id, in decimal
	kindExchange = "exchange" // by virtual host and name
	kindBinding  = "binding"  // by a hash of what it says
	kindMark     = "mark"     // by the id of its queue, or zero, and its key
	kindTrash    = "trash"    // by its id, in decimal
	kindInterest = "interest" // by virtual host, peer and the name of its queue

	// Those of catalogs, by their quoted virtual host and their name.
	kindVHost  = "virtual host"
	kindPolicy = "policy"
	kindAlias  = "alias"
	kindTopic  = "topic"
	kindUser   = "user"
	kindRole   = "role"

	kindVirtualTopic = "virtual topic"
	kindComposite    = "composite"
	kindFactory      = "connection factory"

	storedVersion = 1
)

var errNewer = errors.New("it was written by a newer Pabal: run that version or a later one")

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the stored types hold only what JSON can say
	}
	return append([]byte{storedVersion}, text...)
}

func decode[T any](data []byte) (value T, err error) {
	if len(data) == 0 || data[0] != storedVersion {
		return value, errNewer
	}
	err = json.Unmarshal(data[1:], &value)
	return value, err
}

// IsSubscription reports whether a definition is that of a durable subscription's queue.
func IsSubscription(d store.Definition) bool {
	if d.Kind != kindQueue {
		return false
	}
	def, err := decode[queueDef](d.Value)
	return err == nil && def.Subscription != nil
}

// QueueNames describes each queue that some definitions hold.
func QueueNames(definitions []store.Definition) map[store.QueueID]string {
	names := map[store.QueueID]string{}
	for _, d := range definitions {
		var def queueDef
		switch d.Kind {
		case kindQueue:
			def, _ = decode[queueDef](d.Value) // one that cannot be read has no id
		case kindTrash:
			t, _ := decode[trashDef](d.Value)
			def = t.Queue
		}
		if def.ID != 0 {
			names[def.ID] = def.Name
			if def.VHost != define.DefaultVHost {
				names[def.ID] = fmt.Sprintf("%s (virtual host %s)", def.Name, def.VHost)
			}
		}
	}
	return names
}
