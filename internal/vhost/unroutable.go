package vhost

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/pabal-mq/pabal/internal/fate"
	"github.com/pabal-mq/pabal/internal/message"
)

// maxUnroutableExchanges bounds the exchanges whose misses are counted.
const maxUnroutableExchanges = 1000

// Unroutable counts the messages that were sent to an exchange and reached no queue.
type Unroutable struct {
	Exchange string    `json:"exchange"`
	Count    int64     `json:"count"`
	LastKey  string    `json:"last_key"`
	LastAt   time.Time `json:"last_at"`
}

type misses struct {
	mu         sync.Mutex
	fates      fate.Counts
	byExchange map[string]*Unroutable
}

// EndUnroutable ends a message that reached no queue.
func (v *VHost) EndUnroutable(m *message.Message) {
	s := &v.misses
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fates.End(fate.Ending{Fate: fate.Unroutable, Count: 1, Message: m}, v.shared.Ended)
	u := s.byExchange[m.Exchange]
	if u == nil {
		if s.byExchange == nil || len(s.byExchange) >= maxUnroutableExchanges {
			s.byExchange = map[string]*Unroutable{}
		}
		u = &Unroutable{Exchange: m.Exchange}
		s.byExchange[m.Exchange] = u
	}
	u.Count, u.LastKey, u.LastAt = u.Count+1, m.RoutingKey, m.Arrived.UTC()
}

// Unroutable returns the exchanges that have had a message for no queue since the broker started, by name, and the number
// of all such messages.
func (v *VHost) Unroutable() (list []Unroutable, total int64) {
	s := &v.misses
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.byExchange {
		list = append(list, *u)
	}
	slices.SortFunc(list, func(a, b Unroutable) int { return cmp.Compare(a.Exchange, b.Exchange) })
	return list, s.fates.Unroutable
}
