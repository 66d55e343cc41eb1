//go:build long

package journal

const (
	crashSeeds    = 40
	failureStride = 1
)
