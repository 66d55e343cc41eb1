//go:build linux

// Package audit checks on the real binary that every message has one fate.
//
// Stock clients run all flows of flows_test.go at once, in rounds. Meanwhile administrators change the topology and
// move messages about, and the test reloads and kills brokers. The clients write all that they do and see in a ledger.
// At the end the queues are drained, and the ledger must balance.
//
// With -race the brokers have the race detector too. A seed fixes each client's choices, but not how threads
// interleave: to see a failure again, repeat its seed with -seed and -count.
package audit

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/mtls"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "the seed of every run, in place of its own")
	binaryFlag = flag.String("binary", "", "the pabal binary to audit, in place of a build of this tree")
	flowFlag   = flag.String("flow", "", "a regular expression that picks the flows to run")
)

func TestMain(m *testing.M) {
	_ = os.Setenv(mtls.Variable, strings.Repeat("secret ", 6)) // the name and the value are valid
	m.Run()
}

// A crash flags every message as redelivered and may undo acknowledgements, so runs without one are the stricter.
func TestOneBroker(t *testing.T)       { audit(t, plan{seed: 1, layout: single, rounds: 6}) }
func TestOneBrokerKilled(t *testing.T) { audit(t, plan{seed: 2, layout: single, rounds: 4, kills: 2}) }
func TestLinked(t *testing.T)          { audit(t, plan{seed: 3, layout: linked, rounds: 3}) }
func TestLinkedKilled(t *testing.T)    { audit(t, plan{seed: 4, layout: linked, rounds: 3, kills: 2}) }
func TestClusterKilled(t *testing.T)   { audit(t, plan{seed: 5, layout: clustered, rounds: 3, kills: 1}) }

// With few flows, many more reloads and reconnects meet a message while it is being routed.
func TestRouting(t *testing.T) {
	const flows = "^(topic|bindings)$"
	t.Run("single", func(t *testing.T) { audit(t, plan{seed: 6, layout: single, rounds: 15, flows: flows}) })
	t.Run("linked", func(t *testing.T) { audit(t, plan{seed: 7, layout: linked, rounds: 15, flows: flows}) })
}

func TestIdleRemoval(t *testing.T) {
	audit(t, plan{seed: 8, layout: single, rounds: 40, flows: "^idle$"})
}
