package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// trash is an administrator's purge or delete that can still be undone. The messages stay in their queue's storage: see
// queue.Trash. The virtual host's lock guards it.
type trash struct {
	def     trashDef
	storage *queue.Queue
	content *queue.Trash
	reaper  reaper
}

// trashDef is stored if its queue is durable.
type trashDef struct {
	ID       uint64       `json:"id"`
	Queue    queueDef     `json:"queue"`
	Bindings []bindingDef `json:"bindings,omitempty"`
	Spans    store.Spans  `json:"spans"` // of the entries that the store has under the queue's id, the trash's
	Deleted  bool         `json:"deleted,omitempty"`
	Revived  bool         `json:"revived,omitempty"` // an undo has brought the queue back, and only some of the messages
	By       string       `json:"by"`
	At       message.Time `json:"at"`
	Until    message.Time `json:"until"`
}

func (def *trashDef) key() string { return strconv.FormatUint(def.ID, 10) }

// Discard says how an administrator purges or deletes a queue.
type Discard struct {
	UndoFor time.Duration // with zero it is final
	By      string
}

// PurgeQueue removes a queue's waiting messages. It returns how many there were, and the id with which that can be
// undone; or zero, if it is final because that was asked for or the store is short of room.
func (a *Admin) PurgeQueue(ctx context.Context, name string, how Discard) (messages int64, undo uint64, err error) {
	q, err := a.prepareDiscard(ctx, name, &how)
	if err != nil {
		return 0, 0, err
	}
	if q.kind == linkKind && how.UndoFor > 0 {
		return 0, 0, fault.New(fault.Refused, "a purge of queue '%s' cannot be undone, because its link sends in order: make it final with --now", name)
	}
	err = a.conn.change(func(v *vhost) (err error) {
		messages, undo, err = v.purge(q, how)
		return err
	})
	return messages, undo, cmp.Or(err, a.vhost.broker.sync())
}

// DeleteQueue is PurgeQueue for the whole queue: with its bindings, its settings and what its consumers hold.
func (a *Admin) DeleteQueue(ctx context.Context, name string, when Conditions, how Discard) (messages int64, undo uint64, err error) {
	q, err := a.prepareDiscard(ctx, name, &how)
	if err != nil {
		return 0, 0, err
	}
	var result deleted
	err = a.conn.change(func(v *vhost) (err error) {
		switch {
		case v.queue(q.name) != q:
			return v.errNoQueue(name)
		case q.kind == linkKind:
			return fault.New(fault.Refused, "queue '%s' belongs to a link: forget that instead", name)
		case q.def.FromFile:
			return v.broker.errFromFile("queue", name)
		}
		result, err = v.carryOutDeletion(q, deletion{Conditions: when, Discard: how})
		return err
	})
	return result.messages, result.undo, err
}

// prepareDiscard returns a queue once all that has been sent to it is in it. A full store makes the discard final.
func (a *Admin) prepareDiscard(ctx context.Context, name string, how *Discard) (*Queue, error) {
	q, err := a.queue(name)
	if err != nil {
		return nil, err
	}
	b := a.vhost.broker
	if how.UndoFor > 0 && b.store().Reserve(0) != nil {
		how.UndoFor = 0
		b.emptyTrash()
	}
	return q, cmp.Or(b.await(q.Arrivals()), ctx.Err())
}

func (v *vhost) purge(q *Queue, how Discard) (messages int64, undo uint64, err error) {
	if v.queue(q.name) != q {
		return 0, 0, v.errNoQueue(q.name)
	}
	content := q.Purge()
	messages, _ = content.Size()
	if how.UndoFor <= 0 {
		content.Drop()
		return messages, 0, nil
	}
	return messages, v.keepTrash(q, content, how, false), nil
}

// keepTrash makes what has been taken from a queue undoable, and returns the id for that.
func (v *vhost) keepTrash(q *Queue, content *queue.Trash, how Discard, deleted bool) uint64 {
	now := message.Now()
	t := &trash{storage: q.Queue, content: content, def: trashDef{
		ID: v.broker.ids.take(1), Queue: q.def, Deleted: deleted, By: how.By, At: now, Until: now.Add(how.UndoFor),
	}}
	for b := range q.bindings {
		t.def.Bindings = append(t.def.Bindings, b.def)
	}
	v.trash[q.name] = append(v.trash[q.name], t)
	v.saveTrash(t)
	v.watchTrash(t)
	return t.def.ID
}

func (v *vhost) saveTrash(t *trash) {
	t.def.Spans = t.content.Spans()
	if t.def.Queue.Durable {
		v.record(kindTrash, t.def.key(), t.def)
	}
}

func (v *vhost) watchTrash(t *trash) {
	t.reaper.set(v, max(t.def.Until.Sub(message.Now()), 0), func() { v.dropTrash(t) })
}

// dropTrash makes a purge or a delete final. The entries go before the definition, without which they would be back.
func (v *vhost) dropTrash(t *trash) {
	t.content.Drop()
	v.unlistTrash(t)
}

func (v *vhost) unlistTrash(t *trash) {
	name := t.def.Queue.Name
	v.trash[name] = slices.DeleteFunc(slices.Clone(v.trash[name]), func(other *trash) bool { return other == t })
	if len(v.trash[name]) == 0 {
		delete(v.trash, name)
	}
	t.reaper.stop()
	if t.def.Queue.Durable {
		v.record(kindTrash, t.def.key(), nil)
	}
}

func (v *vhost) dropTrashOf(q *Queue) {
	for _, t := range v.trash[q.name] {
		if t.storage == q.Queue {
			v.dropTrash(t)
		}
	}
}

func (v *vhost) hasTrashOf(q *Queue) bool {
	return slices.ContainsFunc(v.trash[q.name], func(t *trash) bool { return t.storage == q.Queue })
}

func (v *vhost) allTrash() []*trash { return slices.Concat(slices.Collect(maps.Values(v.trash))...) }

// deletedStorage returns the storage of a deleted queue that a new one can take over, or nil.
func (v *vhost) deletedStorage(def *queueDef) *queue.Queue {
	for _, t := range v.trash[def.Name] {
		if t.def.Queue.Durable == def.Durable && t.storage.Deleted() {
			return t.storage
		}
	}
	return nil
}

func (v *vhost) findTrash(id uint64) (*trash, error) {
	for _, t := range v.allTrash() {
		if t.def.ID == id {
			return t, nil
		}
	}
	return nil, fault.New(fault.NotFound, "there is nothing to undo under the id %d: its time is up, or the store needed the room", id)
}

// Finalize ends the time in which a purge or a delete can be undone.
func (a *Admin) Finalize(id uint64) error {
	return a.conn.change(func(v *vhost) error {
		t, err := v.findTrash(id)
		if err == nil {
			v.dropTrash(t)
		}
		return err
	})
}

// emptyTrash takes the lock of each virtual host.
func (b *Broker) emptyTrash() {
	for _, v := range b.allVHosts() {
		v.mu.Lock()
		for _, t := range v.allTrash() {
			b.log.Warn("the store is full, so a purge or a delete can no longer be undone", "vhost", v.name, "queue", t.def.Queue.Name)
			v.dropTrash(t)
		}
		v.unlock()
	}
}
