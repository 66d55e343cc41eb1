//go:build invariants

package message

import "sync/atomic"

// Skew is added to the system's clock, in milliseconds, so that a test can make that jump. The product is built without it.
var Skew atomic.Int64

func skew() int64 { return Skew.Load() }
