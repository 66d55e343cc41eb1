package route

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
)

// model is an exchange beside a plain list of what was done to it.
type model struct {
	*Exchange[string]
	bound []*Binding[string]
}

type network map[*Exchange[string]]*model

func (n network) naiveRoute(e *Exchange[string], keys []string, seen map[*Exchange[string]]bool, queues map[string]bool) {
	if e == nil || seen[e] {
		return
	}
	seen[e] = true
	matched := false
	for _, b := range n[e].bound {
		if !slices.ContainsFunc(keys, func(key string) bool {
			return e.kind == Fanout || e.kind == Direct && key == b.Key || e.kind == Topic && naiveMatch(b.Key, b.Dialect, key)
		}) {
			continue
		}
		matched = true
		if b.Exchange == nil {
			queues[b.Queue] = true
		}
		n.naiveRoute(b.Exchange, keys, seen, queues)
	}
	if !matched {
		n.naiveRoute(e.alternate.Load(), keys, seen, queues)
	}
}

func (m *model) unbind(i int) {
	m.Unbind(m.bound[i])
	m.bound = slices.Delete(m.bound, i, i+1)
}

// change makes one random change, which leads to the given exchange if it leads to any.
func (m *model) change(random *rand.Rand, other *Exchange[string]) {
	switch n := random.IntN(20); {
	case n == 0:
		m.SetAlternate(other)
	case n < 7 && len(m.bound) > 0:
		m.unbind(random.IntN(len(m.bound)))
	default:
		b := &Binding[string]{
			Key: randomPattern(random), Dialect: Dialect(random.IntN(3)), Queue: strconv.Itoa(random.IntN(4 * maxScan)),
		}
		if n == 19 {
			b.Exchange = other
		}
		m.Bind(b)
		m.bound = append(m.bound, b)
	}
}

func TestRoutingAgreesWithTheModel(t *testing.T) {
	var r Router[string]
	for seed := range uint64(10) {
		random, net := rand.New(rand.NewPCG(seed, 0)), network{}
		var models []*model
		for _, kind := range []Kind{Topic, Topic, Topic, Direct, Fanout} {
			m := &model{Exchange: NewExchange[string](kind)}
			net[m.Exchange], models = m, append(models, m)
		}
		pick := func() *model { return models[random.IntN(len(models))] }
		for step := range 800 {
			pick().change(random, pick().Exchange)
			e, keys := pick().Exchange, []string{randomName(random), randomName(random)}[:1+random.IntN(2)]
			queues := map[string]bool{}
			net.naiveRoute(e, keys, map[*Exchange[string]]bool{}, queues)
			got := routed(&r, e, &message.Message{RoutingKey: keys[0], Extra: &message.Extra{Keys: keys[1:]}})
			if want := strings.Join(slices.Sorted(maps.Keys(queues)), " "); got != want {
				t.Fatalf("seed %d, step %d, keys %q: routed to %q, want %q", seed, step, keys, got, want)
			}
		}
		for _, m := range models {
			for len(m.bound) > 0 {
				m.unbind(0)
			}
			if left := m.literals.children + m.patterns.children + len(m.keyless.list()) + len(m.slots); left != 0 {
				t.Errorf("seed %d: %d things are left in an exchange without bindings", seed, left)
			}
		}
	}
}

func TestStandingBindingsAreSeenWhileOthersChange(t *testing.T) {
	for _, kind := range []Kind{Direct, Fanout, Topic} {
		key := map[Kind]string{Direct: "a.b", Topic: "a.#"}[kind]
		m := &model{Exchange: exchange(kind, to(key, "standing"))}
		var readers sync.WaitGroup
		var done atomic.Bool
		for range 2 {
			readers.Go(func() {
				var r Router[string]
				for last := false; !last; {
					last = done.Load()
					if !slices.Contains(r.Route(m.Exchange, &message.Message{RoutingKey: "a.b"}, nil), "standing") {
						t.Errorf("%v: the standing binding was missed", kind)
						return
					}
				}
			})
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 20_000 {
			m.change(random, nil)
			for len(m.bound) > 40 {
				m.unbind(0)
			}
		}
		done.Store(true)
		readers.Wait()
	}
}
