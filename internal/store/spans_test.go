package store_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pabal-mq/pabal/internal/store"
)

func TestSpansAreSets(t *testing.T) {
	const limit = 24
	seqs := rapid.SliceOf(rapid.Custom(func(t *rapid.T) store.Seq { return store.Seq(rapid.IntRange(0, limit).Draw(t, "seq")) }))
	rapid.Check(t, func(t *rapid.T) {
		a, b := seqs.Draw(t, "a"), seqs.Draw(t, "b")
		var either, onlyA []store.Seq
		for seq := range store.Seq(limit + 2) {
			inA, inB := slices.Contains(a, seq), slices.Contains(b, seq)
			if store.SpansOf(a).Has(seq) != inA {
				t.Fatalf("%v is wrong about %d", store.SpansOf(a), seq)
			}
			if inA || inB {
				either = append(either, seq)
			}
			if inA && !inB {
				onlyA = append(onlyA, seq)
			}
		}
		if got := store.SpansOf(a).Plus(store.SpansOf(b)); !slices.Equal(got, store.SpansOf(either)) {
			t.Fatalf("the union is %v, want %v", got, either)
		}
		if got := store.SpansOf(a).Minus(store.SpansOf(b)); !slices.Equal(got, store.SpansOf(onlyA)) {
			t.Fatalf("the difference is %v, want %v", got, onlyA)
		}
	})
}
