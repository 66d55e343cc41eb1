package broker

import (
	"cmp"
	"fmt"
	"math"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// recovered is a store's state, decoded.
type recovered struct {
	lease     lease
	queues    []storedQueue
	trash     []trashDef
	exchanges []storedExchange
	bindings  []bindingDef
	marks     []storedMark
	interests []storedInterest
	others    []store.Definition // for the catalogs
	branches  []preparedInfo     // by the index of store.State.Prepared
}

func decodeInto[T any](list *[]T, data []byte) error {
	value, err := decode[T](data)
	*list = append(*list, value)
	return err
}

func decodeState(state *store.State) (r recovered, err error) {
	for _, d := range state.Definitions {
		switch d.Kind {
		case kindLease:
			r.lease, err = decode[lease](d.Value)
		case kindQueue:
			err = decodeInto(&r.queues, d.Value)
		case kindTrash:
			err = decodeInto(&r.trash, d.Value)
		case kindExchange:
			err = decodeInto(&r.exchanges, d.Value)
		case kindBinding:
			err = decodeInto(&r.bindings, d.Value)
		case kindInterest:
			err = decodeInto(&r.interests, d.Value)
		case kindMark:
			var m storedMark
			m, err = decodeMark(d)
			r.marks = append(r.marks, m)
		default:
			r.others = append(r.others, d)
		}
		if err != nil {
			return r, fmt.Errorf("cannot read a stored definition of the kind %q: %w", d.Kind, err)
		}
	}
	for _, p := range state.Prepared {
		if err := decodeInto(&r.branches, p.Info); err != nil {
			return r, fmt.Errorf("cannot read a prepared transaction: %w", err)
		}
	}
	return r, nil
}

// recover rebuilds the topology, applies the definitions, and only then shows the queues their entries: what
// expired meanwhile goes where today's policies say.
func (b *Broker) recover(definitions define.Definitions) error {
	state, err := b.store().State()
	if err == nil {
		err = state.Whole()
	}
	if err != nil {
		return err
	}
	r, err := decodeState(state)
	if err != nil {
		return err
	}
	plans, err := plan(definitions)
	if err != nil {
		return err
	}
	for _, d := range r.others {
		if err := b.restoreCatalogued(d); err != nil {
			return fmt.Errorf("cannot read a stored definition of the kind %q: %w", d.Kind, err)
		}
	}
	b.ids.start(b.store(), r.lease)
	b.shared.Suspect = store.Seq(b.ids.lease.Suspect)
	top := store.Seq(b.ids.take(1))

	b.moves.Lock() // a dead letter must not reach a queue that has yet to learn of its backlog
	defer b.moves.Unlock()
	b.upgrade(&r, top)
	queues, err := b.restoreTopology(r)
	if err != nil {
		return err
	}
	trash, deleted := b.restoreTrash(r.trash, queues)
	if err := b.apply(plans); err != nil {
		b.restoreLease(r.lease)
		return err
	}
	b.restoreMarks(r.marks, queues)
	held, err := b.restoreEntries(state, queues, deleted, trash, top)
	if err != nil {
		return err
	}
	for i, p := range state.Prepared {
		b.restoreBranch(p, r.branches[i], queues, held)
	}
	b.startReapers()
	return b.sync()
}

// restoreLease keeps a start that was refused from counting as an unclean stop.
func (b *Broker) restoreLease(last lease) {
	if last.Clean {
		b.ids.release()
	}
}

func (b *Broker) restoreTopology(r recovered) (map[store.QueueID]*Queue, error) {
	queues := map[store.QueueID]*Queue{}
	for _, def := range r.exchanges {
		v := b.vhost(def.VHost)
		v.mu.Lock()
		v.addExchange(def.def())
		v.unlock()
	}
	for _, def := range r.queues {
		v := b.vhost(def.VHost)
		v.mu.Lock()
		q, err := v.addQueue(nil, def.queueDef, nil)
		v.unlock()
		if err != nil {
			return nil, fmt.Errorf("cannot restore the queue %q: %w", def.Name, err)
		}
		queues[def.ID] = q
	}
	for _, def := range r.bindings {
		v := b.vhost(def.VHost)
		v.mu.Lock()
		_, err := v.addBinding(def)
		v.unlock()
		if err != nil {
			b.log.Error("a stored binding is left out", "exchange", def.Exchange, "key", def.Key, "error", err)
		}
	}
	return queues, b.restoreInterests(r.interests)
}

// restoreTrash lists each trash, as yet without its content. It returns them by the id of their storage, and a stand-alone
// queue for each storage whose queue has been deleted.
func (b *Broker) restoreTrash(defs []trashDef, queues map[store.QueueID]*Queue) (map[store.QueueID][]*trash, map[store.QueueID]*Queue) {
	byStorage, deleted := map[store.QueueID][]*trash{}, map[store.QueueID]*Queue{}
	for _, def := range defs {
		v, id := b.vhost(def.Queue.VHost), def.Queue.ID
		v.mu.Lock()
		if queues[id] == nil && deleted[id] == nil {
			deleted[id] = v.newQueue(nil, def.Queue, nil)
			deleted[id].uses.deleted.Store(true)
			content, _, _ := deleted[id].Delete(func(queue.Stats) error { return nil })
			content.Drop() // it is still empty
		}
		t := &trash{def: def, storage: cmp.Or(queues[id], deleted[id]).Queue}
		v.trash[def.Queue.Name], byStorage[id] = append(v.trash[def.Queue.Name], t), append(byStorage[id], t)
		v.unlock()
	}
	return byStorage, deleted
}

// restoreEntries gives each queue and each trash its backlog, and returns the entries that prepared transactions hold.
// What is left of a queue that was being deleted is purged.
func (b *Broker) restoreEntries(
	state *store.State, queues, deleted map[store.QueueID]*Queue, trash map[store.QueueID][]*trash, top store.Seq,
) (map[store.Seq]settlement, error) {
	stored := map[store.QueueID]*queue.Stored{}
	for id, list := range trash {
		stored[id] = &queue.Stored{Top: top, Deleted: deleted[id] != nil}
		for _, t := range list {
			stored[id].Trash = append(stored[id].Trash, queue.StoredTrash{Spans: t.def.Spans, Deleted: t.def.Deleted})
		}
	}
	var orphans []store.Purge
	for _, l := range state.Lanes {
		if queues[l.Queue] == nil && deleted[l.Queue] == nil {
			orphans = append(orphans, store.Purge{Queue: l.Queue, Lane: l.Lane, Last: math.MaxUint64})
			continue
		}
		stored[l.Queue] = cmp.Or(stored[l.Queue], &queue.Stored{Top: top})
		stored[l.Queue].Lanes = append(stored[l.Queue].Lanes, l)
	}
	b.store().Append(&store.Batch{Purges: orphans})
	for _, p := range state.Prepared {
		for _, h := range p.Settled {
			if s := stored[h.Queue]; s != nil {
				s.Held = append(s.Held, h.Entry)
			}
		}
	}

	held := map[store.Seq]settlement{}
	for id, s := range stored {
		q := cmp.Or(queues[id], deleted[id])
		entries, contents, err := q.Recover(*s)
		if err != nil {
			return nil, fmt.Errorf("cannot count what can be undone in the queue %q: %w", q.name, err)
		}
		for _, e := range entries {
			held[e.Seq] = settlement{Settlement: queue.Settlement{Entry: e}, queue: q}
		}
		for i, content := range contents {
			trash[id][i].content = content
		}
	}
	return held, nil
}
