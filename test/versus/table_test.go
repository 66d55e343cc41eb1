//go:build long && linux

// Package versus_test runs the same workloads on Pabal and on the brokers that it replaces, one at a time, each with
// its default settings. It prints the figures of docs/benchmarks.md:
//
//	go test -tags long -timeout 1h -v ./test/versus
package versus_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	runs    = flag.Int("runs", 3, "how many runs give the median, after one to warm up")
	runTime = flag.Duration("time", 5*time.Second, "how long each run sends")
)

// figures are the results of a run, by their units.
type figures map[string]float64

const (
	perSecond = "messages a second"
	brokerCPU = "µs of the broker's CPU each"
	clientCPU = "µs of the client's CPU each"
)

func (f figures) String() string {
	var parts []string
	for _, unit := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%.1f %s", f[unit], unit))
	}
	return strings.Join(parts, ", ")
}

// measure warms up, and logs the medians of some more runs.
func measure(t *testing.T, run func() figures) {
	t.Helper()
	run()
	all, medians := map[string][]float64{}, figures{}
	for range *runs {
		for unit, value := range run() {
			all[unit] = append(all[unit], value)
		}
	}
	for unit, values := range all {
		slices.Sort(values)
		medians[unit] = values[len(values)/2]
	}
	t.Log(medians)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
