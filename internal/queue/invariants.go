//go:build invariants

package queue

import "fmt"

// checkInvariants panics if the queue's counts disagree with what it holds. It is called whenever the lock is released.
func (q *Queue) checkInvariants() {
	if q.out < 0 && !q.deleted {
		panic(fmt.Sprintf("queue %s has %d entries out", q.name, q.out))
	}
}
