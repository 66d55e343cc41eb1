//go:build linux

package audit

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/test/harness"
)

// burstsPerRound is how many bursts of messages each producer sends in a round.
const burstsPerRound = 5

type plan struct {
	seed          uint64
	layout        layout
	rounds, kills int
	flows         string // a regular expression that picks some
}

// run is one audit.
type run struct {
	seed uint64
	*brokers
	ledger   *ledger
	flows    []*flow
	accounts map[string]string // of each queue
	bursts   atomic.Int64      // how many have been sent
}

// actor is one client's goroutine in one round.
type actor struct {
	*run
	ctx    context.Context // ends with the test
	name   string
	flow   *flow
	random *rand.Rand
}

func audit(t *testing.T, p plan) {
	p.seed = cmp.Or(*seedFlag, p.seed)
	t.Logf("seed %d", p.seed)
	r := &run{seed: p.seed, ledger: newLedger(), accounts: map[string]string{}}
	var toml strings.Builder
	for _, f := range flows() {
		if regexp.MustCompile(cmp.Or(*flowFlag, p.flows)).MatchString(f.name) {
			r.flows = append(r.flows, f)
			toml.WriteString(f.toml + "\n")
		}
	}
	r.brokers = newBrokers(t, p.layout, toml.String())
	defer func() { // also after a wait that has failed
		r.checkLogs(r.ledger)
		t.Log(r.ledger.summary())
		for _, line := range r.ledger.report() {
			t.Error(line)
		}
	}()
	r.define()
	random := r.source("rounds")
	killed := random.Perm(p.rounds)[:p.kills]
	for round := range p.rounds {
		r.round(round, slices.Contains(killed, round), random)
	}
	r.drainAll()
	r.ledger.balance(p.kills > 0 || p.layout == clustered)
}

func (r *run) source(name string) *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(r.seed, hash.Sum64()))
}

func (r *run) actor(f *flow, role string, round, index int) *actor {
	name := fmt.Sprintf("%s/%s%d/round%d", f.name, role, index, round)
	return &actor{run: r, ctx: r.t.Context(), name: name, flow: f, random: r.source(name)}
}

// round runs all flows until their producers have finished, and meanwhile reloads the brokers again and again.
func (r *run) round(round int, kill bool, random *rand.Rand) {
	var running atomic.Int64
	producers, before := 0, r.bursts.Load()
	for _, f := range r.flows {
		producers += len(f.producers)
		running.Add(1)
		go func() {
			defer running.Add(-1)
			r.runFlow(f, round)
		}()
	}
	bursts := int64(producers * burstsPerRound)
	killAt := before + bursts/8 + random.Int64N(bursts/2)
	for seen := before; kill || running.Load() > 0; {
		harness.Eventually(r.t, "the clients to get on", func() bool { return r.bursts.Load() > seen || running.Load() == 0 })
		if seen = r.bursts.Load(); kill && seen >= killAt {
			r.kill()
			kill = false
		}
		r.reload(pick(random, reloads...))
		r.ledger.count("reload", 1)
	}
}

// runFlow runs a flow's producers, and until they have finished its consumers and chores. A chore is done once, and
// then again after each burst.
func (r *run) runFlow(f *flow, round int) {
	var producers, others sync.WaitGroup
	sending, finish := context.WithCancel(r.t.Context())
	var turns []chan struct{}
	for i, chore := range f.chores {
		a, turn := r.actor(f, "chore", round, i), make(chan struct{}, len(f.producers)*burstsPerRound)
		turns = append(turns, turn)
		others.Go(func() {
			for sending.Err() == nil {
				a.attempt(func() error { return chore(a) })
				select {
				case <-turn:
				case <-sending.Done():
				}
			}
		})
	}
	for i, c := range f.consumers {
		if round > 0 || !c.late {
			others.Go(func() { r.actor(f, "consumer", round, i).consume(sending, c) })
		}
	}
	for i, p := range f.producers {
		producers.Go(func() {
			r.actor(f, "producer", round, i).produce(p, func() {
				r.bursts.Add(1)
				for _, turn := range turns {
					turn <- struct{}{}
				}
			})
		})
	}
	producers.Wait()
	finish()
	others.Wait()
}

// attempt takes a step, and says whether it went well. A failure is a fault, unless a broker was down or the flow's
// queue may be missing.
func (a *actor) attempt(step func() error) bool {
	era := a.era()
	return a.excuse(era, step())
}

func (a *actor) excuse(era int64, err error) bool {
	if err != nil && a.steadySince(era) && (!a.flow.vanishes || !isMissing(err)) {
		a.ledger.fault("a client of "+a.flow.name+" failed", "%s: %v", a.name, err)
	}
	return err == nil
}

// retry attempts a step until it goes well or ctx ends.
func (a *actor) retry(ctx context.Context, step func() error) {
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for ctx.Err() == nil && !a.attempt(step) {
		<-poll.C
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
