package broker

import (
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/queue"
)

// Conditions says what a deletion requires.
type Conditions struct {
	Unused bool // no consumers; of an exchange, no bindings
	Empty  bool
}

// deletion is a request to delete a queue.
type deletion struct {
	Conditions
	Discard
	allow func(queue.Stats) error // optional: a further condition
	force bool                    // even if a prepared transaction sends to it
}

// deleted is what a deletion has taken.
type deleted struct {
	ready, messages int64
	undo            uint64 // zero if it is final
}

func (q *Queue) check(d *deletion, s queue.Stats) error {
	switch {
	case d.Unused && s.Consumers > 0:
		return fault.New(fault.Mismatch, "queue '%s' in vhost '%s' in use", q.name, q.vhost.name)
	case d.Empty && s.Ready+s.Retrying+s.Scheduled+s.Arriving > 0:
		return fault.New(fault.Mismatch, "queue '%s' in vhost '%s' not empty", q.name, q.vhost.name)
	case d.allow != nil:
		if err := d.allow(s); err != nil {
			return err
		}
	}
	if d.force || q.fleeting() {
		return nil
	}
	return q.checkUnpromised()
}

// deleteQueue deletes a queue for good if the conditions hold.
func (v *vhost) deleteQueue(q *Queue, when Conditions) error {
	_, err := v.carryOutDeletion(q, deletion{Conditions: when})
	return err
}

// removeQueue deletes a queue for good, whatever uses it.
func (v *vhost) removeQueue(q *Queue) {
	_, _ = v.carryOutDeletion(q, deletion{force: true}) // it has no condition to fail
}

// carryOutDeletion is the one way in which a queue ends. The definitions go, in one batch, before the entries. A start
// purges what a crash between the two leaves.
func (v *vhost) carryOutDeletion(q *Queue, d deletion) (result deleted, err error) {
	if v.queue(q.name) != q {
		return result, nil
	}
	if q.fleeting() {
		d.UndoFor = 0
	}
	content, stats, err := v.closeQueue(q, &d)
	if err != nil {
		return result, err
	}
	result.ready = stats.Ready
	result.messages, _ = content.Size()
	if d.UndoFor > 0 {
		result.undo = v.keepTrash(q, content, d.Discard, true)
	}
	v.unlistQueue(q)
	v.writeRecords()
	if d.UndoFor <= 0 {
		content.Drop()
	}
	if q.fleeting() {
		v.dropTrashOf(q)
	}
	return result, nil
}

// closeQueue waits for the messages that are being admitted to a queue. If the deletion's conditions then hold, no
// further one is, and no sender finds the queue any more.
func (v *vhost) closeQueue(q *Queue, d *deletion) (*queue.Trash, queue.Stats, error) {
	q.uses.admission.Lock()
	defer q.uses.admission.Unlock()
	content, stats, err := q.Delete(func(s queue.Stats) error { return q.check(d, s) })
	if err != nil {
		return nil, stats, err
	}
	v.reroute()
	v.queues.Delete(q.name)
	unwanted := q.fleeting() || (q.isSubscription() || q.def.AutoDelete) && d.UndoFor <= 0 && !v.hasTrashOf(q)
	q.uses.abandoned.Store(unwanted)
	q.uses.deleted.Store(true)
	return content, stats, nil
}

// unlistQueue removes all that leads to a queue that has been closed, or describes it.
func (v *vhost) unlistQueue(q *Queue) {
	if q.durable {
		v.record(kindQueue, q.def.key(), nil)
	}
	for b := range q.bindings {
		v.unbind(b)
	}
	q.setDerived(nil)
	v.records = append(v.records, q.keys.clear()...)
	q.reaper.stop()
	if q.resume != nil {
		q.resume() // its storage may be used again
	}
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	q.touch()
	if !q.hidden() {
		v.announce(q.event(true))
	}
}
