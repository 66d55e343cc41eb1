package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pabal-mq/pabal/internal/store"
)

// The queue's behaviour is tested through the broker. This is for the chunks, which those tests rarely split.
func TestListAgainstASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var l list
	var want []*Entry
	for step := range 40_000 {
		e := &Entry{Entry: store.Entry{Seq: 1 + store.Seq(random.IntN(4*chunkEntries+step/10))}}
		i, found := slices.BinarySearchFunc(want, e, bySeq)
		switch growing := step/4000%2 == 0; {
		case growing && !found:
			l.insert(e)
			want = slices.Insert(want, i, e)
		case !growing && len(want) > 0:
			i %= len(want)
			l.remove(want[i])
			want = slices.Delete(want, i, i+1)
		}
		rest := want[min(i, len(want)):]
		if len(rest) > 0 && l.after(rest[0].Seq-1) != rest[0] || l.len != len(want) {
			t.Fatalf("step %d: the list of %d differs at %d of %d", step, l.len, i, len(want))
		}
		if step%100 == 0 && !slices.Equal(slices.Collect(l.from(0)), want) {
			t.Fatalf("step %d: the order differs", step)
		}
	}
}
