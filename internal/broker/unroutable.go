package broker

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	total      atomic.Int64
	mu         sync.Mutex
	byExchange map[string]*Unroutable
}

func (s *misses) note(m *message.Message) {
	s.total.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.byExchange[m.Exchange]
	if u == nil {
		if s.byExchange == nil || len(s.byExchange) >= maxUnroutableExchanges {
			s.byExchange = map[string]*Unroutable{}
		}
		u = &Unroutable{Exchange: m.Exchange}
		s.byExchange[m.Exchange] = u
	}
	u.Count, u.LastKey, u.LastAt = u.Count+1, m.RoutingKey, timeOf(m.Arrived)
}

// Unroutable returns the exchanges that have had a message for no queue since the broker started, by name.
func (a *Admin) Unroutable() (list []Unroutable) {
	s := &a.vhost.misses
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.byExchange {
		list = append(list, *u)
	}
	slices.SortFunc(list, func(a, b Unroutable) int { return cmp.Compare(a.Exchange, b.Exchange) })
	return list
}
