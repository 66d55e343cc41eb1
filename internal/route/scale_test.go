package route

import (
	"fmt"
	"testing"

	"github.com/pabal-mq/pabal/internal/message"
)

// workload is an exchange on which each of so many queues has a binding, with its number in the key.
type workload struct {
	name      string
	kind      Kind
	bindings  int
	keyFormat string
	reached   int // by the routing key orders.7.eu
}

var workloads = []workload{
	{"direct-100000", Direct, 100_000, "orders.%d.eu", 1},
	{"topic-100000", Topic, 100_000, "*.%d.#", 1},
	{"headers-10", Headers, 10, "%d", 1},
	{"fanout-1", Fanout, 1, "%d", 1},
	{"fanout-100", Fanout, 100, "%d", 100},
	{"fanout-100000", Fanout, 100_000, "%d", 100_000},
}

func (w workload) binding(queue int) *Binding[int] {
	return &Binding[int]{
		Key: fmt.Sprintf(w.keyFormat, queue), Queue: queue,
		Headers: HeaderMatch{Fields: []message.Field{{Name: "n", Value: int64(queue)}}},
	}
}

func (w workload) build() (*Exchange[int], []*Binding[int]) {
	e, bindings := NewExchange[int](w.kind), make([]*Binding[int], w.bindings)
	for i := range bindings {
		bindings[i] = w.binding(i)
		e.Bind(bindings[i])
	}
	return e, bindings
}

// router returns a function that routes one message as a connection would, and counts the queues.
func router(e *Exchange[int]) func() int {
	r, m := Router[int]{Codecs: headerCodecs}, &message.Message{RoutingKey: "orders.7.eu"}
	var out []int
	return func() int {
		out = r.Route(e, m, out[:0])
		return len(out)
	}
}

// With any step that is linear in the number of bindings, this would take minutes.
func TestLargeExchangesRouteWithoutAllocating(t *testing.T) {
	for _, w := range workloads {
		e, bindings := w.build()
		front := NewExchange[int](Fanout)
		front.Bind(&Binding[int]{Exchange: e})
		route := router(front)
		if got := route(); got != w.reached {
			t.Errorf("%s: reached %d queues, want %d", w.name, got, w.reached)
		}
		// A cleared map takes a new seed, so now and then one of its tables splits: five allocations, kept for good.
		// The average is over enough messages to tell that from one allocation for each.
		if allocations := testing.AllocsPerRun(40, func() { route() }); allocations != 0 {
			t.Errorf("%s: %v allocations for a message", w.name, allocations)
		}
		for _, b := range bindings {
			e.Unbind(b)
		}
		if got := route(); got != 0 {
			t.Errorf("%s: reached %d queues with no bindings", w.name, got)
		}
	}
}

func TestNarrowRoutesAfterAWideOne(t *testing.T) {
	var r Router[int]
	for _, width := range []int{5000, 2 * maxScan, 2 * maxScan, 5000, 1} {
		e, _ := workload{kind: Fanout, bindings: width, keyFormat: "%d"}.build()
		if got := len(r.Route(e, &message.Message{}, nil)); got != width {
			t.Errorf("reached %d queues, want %d", got, width)
		}
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			e, _ := w.build()
			route := router(e)
			route()
			b.ReportAllocs()
			for b.Loop() {
				route()
			}
		})
	}
}

func BenchmarkBindAndUnbind(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			e, _ := w.build()
			extra := w.binding(w.bindings)
			for b.Loop() {
				e.Bind(extra)
				e.Unbind(extra)
			}
		})
	}
}
