//go:build long

package crash_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestLongKill(t *testing.T) {
	for range 10 {
		seed := rand.Uint64()
		t.Run(fmt.Sprint(seed), func(t *testing.T) { killAtRandom(t, seed, 20, 20_000) })
	}
}

func TestLongPowerLoss(t *testing.T) {
	for range 10 {
		seed := rand.Uint64()
		t.Run(fmt.Sprint(seed), func(t *testing.T) { cutPower(t, seed, 600) })
	}
}
