//go:build interop && long

package cluster

const tormentRounds = 50
