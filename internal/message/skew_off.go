//go:build !invariants

package message

func skew() int64 { return 0 }
