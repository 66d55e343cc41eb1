//go:build !long

package journal

// How thorough the crash tests are. The tag long makes them more so.
const (
	crashSeeds    = 2
	failureStride = 2
)
