package simulation

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seedsFlag    = flag.Uint64("seeds", 2000, "how many seeds to run")
	firstFlag    = flag.Uint64("first", 1, "the first seed; 0 takes one from the clock")
	seedFlag     = flag.Uint64("seed", 0, "run only this seed, up to -tries times, and print its whole history if it fails")
	triesFlag    = flag.Int("tries", 20, "how often -seed is run: the order of goroutines and of maps is not the seed's to choose")
	forFlag      = flag.Duration("for", 0, "run seeds for this long, in place of -seeds")
	withoutFlag  = flag.String("without", "", "features to leave out, with commas between them")
	onlyFlag     = flag.String("only", "", "the features that every seed is to have, and no others")
	failuresFlag = flag.Int("failures", 3, "stop after this many failed seeds")
)

func TestSimulation(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // on one thread a seed nearly always takes the same course
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	t.Setenv("GODEBUG", "tracebacklabels=1")
	options := options{without: features(*withoutFlag), only: features(*onlyFlag)}
	if *seedFlag != 0 {
		options.verbose = true
		for range *triesFlag {
			if f := simulate(t, *seedFlag, options); f != nil {
				t.Fatal(f.report)
			}
		}
		return
	}
	first, began := *firstFlag, time.Now()
	if first == 0 {
		first = uint64(began.UnixMicro())
	}
	var ran uint64
	for failed := 0; failed < *failuresFlag && (*forFlag == 0 && ran < *seedsFlag || time.Since(began) < *forFlag); ran++ {
		start := time.Now()
		if f := simulate(t, first+ran, options); f != nil {
			t.Error(f.report)
			failed++
		}
		if took := time.Since(start); took > 2*time.Second {
			t.Logf("seed %d: it took %v", first+ran, took)
		}
	}
	t.Logf("%d seeds from %d on, %v each", ran, first, (time.Since(began) / time.Duration(max(ran, 1))).Round(time.Microsecond))
}

func features(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

// simulate runs one seed, and returns its failure or nil. If the broker panics, the seed is a label of the goroutine
// in the stack trace.
func simulate(t *testing.T, seed uint64, o options) (f *failure) {
	deadlock := time.AfterFunc(2*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d hangs", seed))
	})
	defer deadlock.Stop()
	pprof.Do(t.Context(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) {
		synctest.Test(t, func(*testing.T) { f = newWorld(seed, o).run() })
	})
	return f
}
