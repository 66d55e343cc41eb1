//go:build !long

package replicated

const simulationSeeds = 5
