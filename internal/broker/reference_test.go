package broker_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	modelDeliveryLimit = 3
	// nobody holds an entry that waits, and orphan one that a transaction has kept from a closed session. The other
	// holders are the indexes of modelSelectors.
	nobody, orphan = -1, -2
)

var modelSelectors = []string{"", "n = 0", "n > 0"}

// reference is a queue with a dead-letter queue and one XA branch, in the simplest terms. Its times are seconds.
type reference struct {
	now, retryDelay int
	entries         []item // in the order of arrival
	dead            []string
	owners          map[string]int // of groups
	sends           []item         // of the branch
	prepared        bool
}

type item struct {
	name, group        string
	n, priority        int
	persistent         bool
	expires, due       int // zero for none
	notBefore          int
	failures, holder   int
	member             bool // it keeps its group from passing to another consumer
	inTx               bool
	delivered, suspect bool
}

func (e item) String() string { return fmt.Sprintf("%s/%d", e.name, e.failures) }

func (m reference) clone() reference {
	m.entries, m.dead, m.sends, m.owners = slices.Clone(m.entries), slices.Clone(m.dead), slices.Clone(m.sends), maps.Clone(m.owners)
	return m
}

// where returns the entries that pass a test.
func (m *reference) where(test func(item) bool) (found []*item) {
	for i, e := range m.entries {
		if test(e) {
			found = append(found, &m.entries[i])
		}
	}
	return found
}

func (m *reference) remove(test func(item) bool) { m.entries = slices.DeleteFunc(m.entries, test) }

func (m *reference) bury(test func(item) bool) {
	for _, e := range m.where(test) {
		m.dead = append(m.dead, e.name)
	}
	m.remove(test)
}

// ready returns what can be delivered, in order.
func (m *reference) ready() []*item {
	ready := m.where(func(e item) bool { return e.holder == nobody && e.due == 0 && e.notBefore <= m.now })
	slices.SortStableFunc(ready, func(a, b *item) int { return cmp.Compare(b.priority, a.priority) })
	return ready
}

func (m *reference) mayTake(consumer int, e *item) bool {
	if consumer == 1 && e.n != 0 || consumer == 2 && e.n == 0 {
		return false
	}
	if owner, owned := m.owners[e.group]; owned || e.group == "" {
		return e.group == "" || owner == consumer
	}
	return m.where(func(other item) bool { return other.member && other.group == e.group }) == nil
}

func (m *reference) pull(consumer, n int) (taken []*item) {
	for _, e := range m.ready() {
		if len(taken) < n && m.mayTake(consumer, e) {
			e.holder, e.member, m.owners[e.group] = consumer, true, consumer
			taken = append(taken, e)
		}
	}
	return taken
}

func (m *reference) giveBack(e *item, failed bool) {
	e.holder, e.member, e.inTx, e.delivered = nobody, false, false, true
	if failed {
		e.failures, e.notBefore = e.failures+1, m.now+m.retryDelay
	}
}

func (m *reference) lose(consumer int) {
	for _, e := range m.where(func(e item) bool { return e.holder == consumer }) {
		if e.holder = orphan; !e.inTx {
			m.giveBack(e, true)
		}
	}
	maps.DeleteFunc(m.owners, func(_ string, owner int) bool { return owner == consumer })
}

func inTx(e item) bool { return e.inTx }

func (m *reference) commit() {
	m.remove(inTx)
	m.entries, m.sends, m.prepared = append(m.entries, m.sends...), nil, false
}

func (m *reference) rollback() {
	for _, e := range m.where(inTx) {
		if e.inTx = false; e.holder == orphan {
			m.giveBack(e, true)
		}
	}
	m.sends, m.prepared = nil, false
}

func (m *reference) restart(clean bool) {
	m.remove(func(e item) bool { return !e.persistent })
	m.sends = slices.DeleteFunc(m.sends, func(e item) bool { return !e.persistent || !m.prepared })
	clear(m.owners)
	for i := range m.entries {
		e := &m.entries[i]
		e.suspect, e.member = e.suspect || !clean, false
		if e.inTx && m.prepared {
			e.holder = orphan
		} else if e.holder != nobody {
			m.giveBack(e, false)
		}
	}
}

func (m *reference) pass(seconds int) {
	m.now += seconds
	m.bury(func(e item) bool {
		return e.holder == nobody && (e.expires != 0 && e.expires <= m.now || e.failures >= modelDeliveryLimit)
	})
	isDue := func(e item) bool { return e.due != 0 && e.due <= m.now }
	due := slices.DeleteFunc(slices.Clone(m.entries), func(e item) bool { return !isDue(e) })
	m.remove(isDue)
	slices.SortStableFunc(due, func(a, b item) int { return cmp.Compare(a.due, b.due) })
	for _, e := range due {
		e.due = 0
		m.entries = append(m.entries, e)
	}
}

// view is what clients can find out without changing anything.
type view struct {
	ready, dead             string
	waiting, scheduled, out int
	prepared                bool
}

func (m *reference) view() view {
	v := view{ready: fmt.Sprint(m.ready()), dead: strings.Join(slices.Sorted(slices.Values(m.dead)), " "), prepared: m.prepared}
	for _, e := range m.entries {
		switch {
		case e.holder != nobody:
			v.out++
		case e.due != 0:
			v.scheduled++
		default:
			v.waiting++
		}
	}
	return v
}
