//go:build !invariants

package queue

func (q *Queue) checkInvariants() {}
