package broker

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
)

// An administrator's purge or delete moves the messages to a hidden queue, from which they can be moved back.
const trashPrefix = reservedPrefix + "trash."

func isTrash(name string) bool { return strings.HasPrefix(name, trashPrefix) }

// trashDef makes a queue the keeper of what another has lost.
type trashDef struct {
	Queue    queueDef     `json:"queue"`
	Bindings []bindingDef `json:"bindings,omitempty"`
	Deleted  bool         `json:"deleted,omitempty"`
	By       string       `json:"by"`
	At       message.Time `json:"at"`
	Until    message.Time `json:"until"`
}

// Discard says how an administrator purges or deletes a queue.
type Discard struct {
	UndoFor  time.Duration // with zero it is final, and takes no time
	By       string
	Progress func(done int64) // optional
}

// Undoable is a purge or a delete that can still be undone.
type Undoable struct {
	ID       uint64    `json:"id"`
	VHost    string    `json:"vhost"`
	Queue    string    `json:"queue"`
	Deleted  bool      `json:"deleted"` // or else purged
	Messages int64     `json:"messages"`
	Bytes    int64     `json:"bytes"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Until    time.Time `json:"until"`
}

// PurgeQueue removes a queue's waiting messages. It returns how many there were, and the id with which that can be
// undone; or zero, if it is final because that was asked for or the store is short of room.
func (a *Admin) PurgeQueue(ctx context.Context, name string, how Discard) (messages int64, undo uint64, err error) {
	q, err := a.queue(name)
	if err != nil {
		return 0, 0, err
	}
	defer q.Pause()()
	if messages, undo, err = q.moveToTrash(ctx, how, false); err != nil || undo != 0 {
		return messages, undo, err
	}
	return messages + q.Purge(), 0, a.vhost.broker.sync()
}

// DeleteQueue is PurgeQueue, and then deletes the queue with its bindings. An undo brings those back too, but not
// what consumers held.
func (a *Admin) DeleteQueue(ctx context.Context, name string, when Conditions, how Discard) (messages int64, undo uint64, err error) {
	status, err := a.Queue(name)
	switch {
	case err != nil:
		return 0, 0, err
	case isOutbound(name):
		return 0, 0, failf(Refused, "queue '%s' belongs to a link: forget that instead", name)
	case status.FromFile:
		return 0, 0, a.vhost.broker.errFromFile("queue", name)
	}
	q := status.queue
	if err := q.check(when, status.Stats); err != nil {
		return 0, 0, err
	}
	defer q.Pause()()
	defer q.Shut()() // or the producers that its limit holds would fill it again, with what no undo brings back
	if q.owner != nil {
		how.UndoFor = 0
	}
	if messages, undo, err = q.moveToTrash(ctx, how, true); err != nil {
		return messages, undo, err
	}
	rest, err := a.conn.DeleteQueue(q.name, when)
	return messages + rest, undo, err
}

// moveToTrash returns the id of the trash, or zero if there is none and the queue may still hold messages.
func (q *Queue) moveToTrash(ctx context.Context, how Discard, deleted bool) (moved int64, id uint64, err error) {
	v := q.vhost
	if err := v.broker.await(q.Arrivals()); err != nil || how.UndoFor <= 0 || v.broker.shortOfRoom() {
		return 0, 0, err
	}
	trash, id, err := q.newTrash(how, deleted)
	if err != nil {
		return 0, 0, err
	}
	job := Job{Progress: func(done int64) {
		if v.broker.shortOfRoom(); how.Progress != nil {
			how.Progress(done)
		}
	}}
	moved, err = q.moveAll(ctx, trash, job)
	if v.queue(trash.name) == nil && ctx.Err() == nil {
		return moved, 0, nil
	}
	return moved, id, cmp.Or(err, v.broker.sync())
}

func (q *Queue) moveAll(ctx context.Context, to *Queue, job Job) (int64, error) {
	return q.takeOut(ctx, func(*message.Message) bool { return true }, job, func(d queue.Departure) []successor {
		return []successor{{message: new(*d.Message), attempts: d.Entry.Attempts, targets: []*Queue{to}}}
	})
}

func (q *Queue) newTrash(how Discard, deleted bool) (*Queue, uint64, error) {
	v, now, id := q.vhost, message.Now(), q.vhost.broker.ids.take(1)
	v.mu.Lock()
	defer v.unlock()
	t := &trashDef{Queue: q.def, Deleted: deleted, By: how.By, At: now, Until: now.Add(how.UndoFor)}
	for b := range q.bindings {
		t.Bindings = append(t.Bindings, b.def)
	}
	trash, err := v.createQueue(queueDef{Name: trashName(id), Durable: q.def.Durable, Trash: t}, nil)
	return trash, id, err
}

func trashName(id uint64) string { return trashPrefix + strconv.FormatUint(id, 10) }

// Undoables returns what can still be undone, the latest first.
func (a *Admin) Undoables() (list []Undoable) {
	v := a.vhost
	v.mu.Lock()
	defer v.unlock()
	for q := range v.trash {
		t, s := q.def.Trash, q.Stats()
		id, _ := strconv.ParseUint(strings.TrimPrefix(q.name, trashPrefix), 10, 64)
		list = append(list, Undoable{
			ID: id, VHost: v.name, Queue: t.Queue.Name, Deleted: t.Deleted, By: t.By, At: timeOf(t.At), Until: timeOf(t.Until),
			Messages: s.Ready + s.Retrying + s.Scheduled, Bytes: s.Bytes + s.ScheduledBytes,
		})
	}
	slices.SortFunc(list, func(a, b Undoable) int { return cmp.Compare(b.ID, a.ID) })
	return list
}

func (v *vhost) findTrash(id uint64) (*Queue, error) {
	if q := v.queue(trashName(id)); q != nil {
		return q, nil
	}
	return nil, failf(NotFound, "there is nothing to undo under the id %d: its time is up, or the store needed the room", id)
}

// Undo brings back what a purge or a delete removed, and returns how many messages that was. They go behind those
// that the queue has been sent since.
func (a *Admin) Undo(ctx context.Context, id uint64, progress func(done int64)) (int64, error) {
	var trash, q *Queue
	err := a.conn.change(func(v *vhost) (err error) {
		if trash, err = v.findTrash(id); err != nil {
			return err
		}
		trash.reaper.stop()
		t := trash.def.Trash
		if q, err = v.ensureQueue(t.Queue); err != nil || !t.Deleted {
			return err
		}
		for _, b := range t.Bindings {
			_ = v.bind(b) // its exchange may be gone
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	n, err := trash.moveAll(ctx, q, Job{Progress: progress})
	return n, cmp.Or(err, a.conn.change(func(v *vhost) error {
		if trash.watchUse(); err == nil {
			v.removeQueue(trash)
		}
		return nil
	}))
}

// Finalize ends the time in which a purge or a delete can be undone.
func (a *Admin) Finalize(id uint64) error {
	return a.conn.change(func(v *vhost) error {
		trash, err := v.findTrash(id)
		if err == nil {
			v.removeQueue(trash)
		}
		return err
	})
}

// shortOfRoom says whether the store is full, and if so empties all trash.
func (b *Broker) shortOfRoom() bool {
	if b.store().Reserve(0) == nil {
		return false
	}
	b.emptyTrash()
	return true
}

// emptyTrash takes the lock of each virtual host.
func (b *Broker) emptyTrash() {
	for _, v := range b.allVHosts() {
		v.mu.Lock()
		for q := range v.trash {
			b.log.Warn("the store is full, so a purge or a delete can no longer be undone", "vhost", v.name, "queue", q.def.Trash.Queue.Name)
			v.removeQueue(q)
		}
		v.unlock()
	}
}
