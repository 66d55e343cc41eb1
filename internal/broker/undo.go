package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/queue"
)

// Undoable is a purge or a delete that can still be undone.
type Undoable struct {
	ID       uint64    `json:"id"`
	VHost    string    `json:"vhost"`
	Queue    string    `json:"queue"`
	Into     string    `json:"into"`    // where an undo puts the messages: that queue, unless one of another durability has its name
	Deleted  bool      `json:"deleted"` // or else purged
	Messages int64     `json:"messages"`
	Bytes    int64     `json:"bytes"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Until    time.Time `json:"until"`
}

// Undoables returns what can still be undone, the latest first.
func (a *Admin) Undoables() (list []Undoable) {
	v := a.vhost
	v.mu.Lock()
	defer v.unlock()
	for _, t := range v.allTrash() {
		d := &t.def
		u := Undoable{
			ID: d.ID, VHost: v.name, Queue: d.Queue.Name, Into: v.restoresInto(t), Deleted: d.Deleted,
			By: d.By, At: timeOf(d.At), Until: timeOf(d.Until),
		}
		u.Messages, u.Bytes = t.content.Size()
		list = append(list, u)
	}
	slices.SortFunc(list, func(a, b Undoable) int { return cmp.Compare(b.ID, a.ID) })
	return list
}

// Undo brings back what a purge or a delete took, in its order and ahead of what has come since, and returns how many
// messages that was. At the queue's limit it stops with the code Full, and the rest can be undone later.
func (a *Admin) Undo(ctx context.Context, id uint64) (restored int64, err error) {
	var t *trash
	err = a.conn.change(func(v *vhost) (err error) {
		t, err = v.findTrash(id)
		return err
	})
	if err == nil {
		err = a.vhost.broker.await(t.storage.Arrivals())
	}
	for page := (queue.TrashPage{}); err == nil; {
		var step queue.Restored
		err = a.conn.change(func(v *vhost) (err error) {
			step, err = v.restore(id, page)
			return err
		})
		restored += step.Messages
		switch {
		case err != nil || step.Whole:
			return restored, err
		case step.Full:
			left, _ := t.content.Size()
			return restored, fault.New(fault.Full, "queue '%s' is at its limit, so %d of the messages are left to undo: "+
				"make room or raise the limit, and try again", t.def.Queue.Name, left)
		}
		page, err = t.content.ReadPage()
		err = cmp.Or(err, ctx.Err())
	}
	return restored, err
}

// restore gives back all of a trash or, if that does not fit, what does of a page.
func (v *vhost) restore(id uint64, page queue.TrashPage) (queue.Restored, error) {
	t, err := v.findTrash(id)
	if err == nil {
		err = v.revive(t)
	}
	if err != nil {
		return queue.Restored{}, err
	}
	v.broker.fitting.Lock()
	step := t.content.Restore(page)
	v.broker.fitting.Unlock()
	if step.Whole {
		v.unlistTrash(t)
	} else {
		v.saveTrash(t)
	}
	return step, nil
}

// restoresInto returns the name of the queue that has a trash's storage, or would get it from an undo.
func (v *vhost) restoresInto(t *trash) string {
	name := t.def.Queue.Name
	switch q := v.queue(name); {
	case q != nil && q.Queue == t.storage:
		return name
	case !t.storage.Deleted():
		return t.storage.Name()
	case q == nil:
		return name
	}
	name = strings.TrimPrefix(name, "amq.")
	return fmt.Sprintf("%s.restored-%d", strings.ToValidUTF8(name[:min(len(name), define.MaxNameBytes/2)], ""), t.def.ID)
}

// revive makes sure that a trash's storage belongs to a queue, and gives that the settings and the bindings it had.
func (v *vhost) revive(t *trash) (err error) {
	def, name := t.def.Queue, v.restoresInto(t)
	def.FromFile, def.FileSettings = false, nil // it could be deleted, so the file no longer has it
	own := name == def.Name
	switch q := v.queue(name); {
	case q != nil && q.Queue != t.storage:
		return fault.New(fault.InUse, "the messages would go to a new queue '%s', but that exists: delete it first", name)
	case q == nil && own:
		_, err = v.createQueueOn(t.storage, def, nil)
	case q == nil:
		_, err = v.createQueueOn(t.storage, queueDef{Name: name, Durable: def.Durable, Origin: implied}, nil)
	case !own || !t.def.Deleted || t.def.Revived:
		return nil
	default:
		err = q.regain(&def)
	}
	if err != nil || !own {
		return err
	}
	t.def.Revived = true
	for _, b := range t.def.Bindings {
		b.FromFile = false
		if err := v.bind(b); err != nil {
			v.broker.log.Warn("an undo leaves a binding out", "queue", name, "exchange", b.Exchange, "reason", err)
		}
	}
	return nil
}

// regain gives a queue the settings of the deleted one whose name it has, where it has none of its own. What its client
// has declared stays as declared, so that the client can declare it again.
func (q *Queue) regain(old *queueDef) error {
	if q.def.FromFile {
		return nil
	}
	def, undeclared := q.def, maps.Clone(old.Declared)
	if def.Origin != declared {
		def.Origin, def.Arguments, def.Declared = old.Origin, old.Arguments, old.Declared
		def.AutoDelete, def.SaidNotDurable = old.AutoDelete, old.SaidNotDurable
	}
	maps.DeleteFunc(undeclared, func(name, _ string) bool { return def.Declared.Decides(name) })
	def.Changed, def.Defaults = undeclared.With(old.Changed).With(def.Changed), def.Defaults.With(old.Defaults)
	def.Selector, def.Paused = cmp.Or(def.Selector, old.Selector), def.Paused || old.Paused
	if s := q.vhost.resolve(&def); q.WouldDrop(&s) {
		return fault.New(fault.Full, "queue '%s' has more messages now than its old limit allows, so all are left to undo: "+
			"consume some or set a higher limit, and try again", q.name)
	}
	q.def = def
	q.save()
	return q.refresh()
}
