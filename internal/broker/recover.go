package broker

import (
	"fmt"
	"math"

	"github.com/pabal-mq/pabal/internal/queue"
	"github.com/pabal-mq/pabal/internal/store"
)

// recovered is a store's state, decoded.
type recovered struct {
	lease     lease
	queues    []queueDef
	exchanges []exchangeDef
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
func (b *Broker) recover(definitions Definitions) error {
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
	queues, err := b.restoreTopology(r)
	if err != nil {
		return err
	}
	if err := b.apply(plans); err != nil {
		b.restoreLease(r.lease)
		return err
	}
	b.restoreMarks(r.marks, queues)
	held := b.restoreEntries(state, queues, top)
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
		v.addExchange(def)
		v.unlock()
	}
	for _, def := range r.queues {
		v := b.vhost(def.VHost)
		v.mu.Lock()
		q, err := v.addQueue(def, nil)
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

// restoreEntries gives each queue its backlog, and returns the entries that prepared transactions hold. What is
// left of a queue that was being deleted is purged.
func (b *Broker) restoreEntries(
	state *store.State, queues map[store.QueueID]*Queue, top store.Seq,
) map[store.Seq]*queue.Entry {
	lanes := map[store.QueueID][]store.LaneTotal{}
	var orphans []store.Purge
	for _, l := range state.Lanes {
		if queues[l.Queue] == nil {
			orphans = append(orphans, store.Purge{Queue: l.Queue, Lane: l.Lane, Last: math.MaxUint64})
		} else {
			lanes[l.Queue] = append(lanes[l.Queue], l)
		}
	}
	b.store().Append(&store.Batch{Purges: orphans})

	settled := map[store.QueueID][]store.Entry{}
	for _, p := range state.Prepared {
		for _, h := range p.Settled {
			settled[h.Queue] = append(settled[h.Queue], h.Entry)
		}
	}
	held := map[store.Seq]*queue.Entry{}
	for id, totals := range lanes {
		for _, e := range queues[id].Recover(totals, top, settled[id]) {
			held[e.Seq] = e
		}
	}
	return held
}
