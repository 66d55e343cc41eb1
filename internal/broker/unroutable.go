package broker

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/queue"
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
	fates      queue.Fates
	byExchange map[string]*Unroutable
}

func (s *misses) total() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fates.Unroutable
}

// unroutable ends a message that reached no queue. It needs no lock.
func (v *vhost) unroutable(m *message.Message) {
	s := &v.misses
	s.mu.Lock()
	defer s.mu.Unlock()
	v.broker.shared.Unroutable(&s.fates, m)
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
