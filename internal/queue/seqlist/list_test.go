package seqlist_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pabal-mq/pabal/internal/queue/seqlist"
	"github.com/pabal-mq/pabal/internal/store"
)

func TestListIsASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var l seqlist.List[store.Seq]
	var model []store.Seq
	for step := range 40_000 {
		seq := store.Seq(1 + random.IntN(3000))
		switch i, found := slices.BinarySearch(model, seq); {
		case found:
			l.Remove(seq)
			model = slices.Delete(model, i, i+1)
		case step < 20_000: // it grows until its chunks split, and then empties
			l.Insert(seq, &seq)
			model = slices.Insert(model, i, seq)
		}
		i, _ := slices.BinarySearch(model, seq+1)
		if got := l.After(seq); (got == nil) != (i == len(model)) || got != nil && *got != model[i] || l.Len() != len(model) {
			t.Fatalf("step %d: wrong about what follows %d, or about its length", step, seq)
		}
		if step%500 != 0 {
			continue
		}
		backward := slices.Collect(l.Backward())
		slices.Reverse(backward)
		same := func(got *store.Seq, want store.Seq) bool { return *got == want }
		if !slices.EqualFunc(slices.Collect(l.From(seq)), model[i:], same) || !slices.EqualFunc(backward, model, same) {
			t.Fatalf("step %d: the values are not in order", step)
		}
	}
}
