//go:build linux && long

package audit

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestLongAudit(t *testing.T) {
	for range 2 {
		for _, kind := range []layout{single, linked, clustered} {
			for _, kills := range []int{0, 12} {
				p := plan{seed: rand.Uint64(), layout: kind, rounds: 40, kills: kills}
				t.Run(fmt.Sprintf("%s/kills=%d", kind, kills), func(t *testing.T) { audit(t, p) })
			}
		}
	}
}
