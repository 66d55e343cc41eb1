package reassembly

import (
	"errors"
	"testing"
)

func TestMessagesShareTheBudgetUntilTheyAreReset(t *testing.T) {
	budget := Budget{Limit: 8}
	var a, b Buffer
	for i, step := range []struct {
		to   *Buffer
		part string
		want error
		used int
	}{
		{&a, "abc", nil, 3},
		{&b, "12345", nil, 8},
		{&b, "67", ErrTooLong, 8},
		{&a, "d", ErrOverBudget, 9},
	} {
		step.to.Grow(len(step.part), 6)
		err := step.to.Add(&budget, []byte(step.part), 6)
		if !errors.Is(err, step.want) || budget.Used() != step.used {
			t.Fatalf("step %d: got %v with %d bytes used, want %v with %d", i, err, budget.Used(), step.want, step.used)
		}
	}
	whole := a.Bytes()
	a.Reset(&budget)
	if string(whole) != "abcd" || cap(whole) > 6 || a.Bytes() != nil || budget.Used() != 5 {
		t.Errorf("got %q with room for %d, and %d bytes still used", whole, cap(whole), budget.Used())
	}
}
