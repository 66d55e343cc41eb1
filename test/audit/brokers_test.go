//go:build linux

package audit

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/admin/httpapi"
	"github.com/pabal-mq/pabal/test/harness"
)

type layout string

const (
	single    layout = "single"
	linked    layout = "linked"
	clustered layout = "clustered"
)

// unsteady is the era in which a broker may be going down or coming up.
const unsteady = -1

// node is one process. Only the test's own goroutine may use process.
type node struct {
	addr    string
	api     *httpapi.Client
	toml    string
	process *harness.Process
}

// brokers is the processes of one run. Consumers and administrators use home, and remote producers use away. With one
// broker those are the same.
type brokers struct {
	t          *testing.T
	layout     layout
	nodes      []*node
	home, away *node
	changes    atomic.Int64 // rises before a kill and after the restart
}

// newBrokers gives each node a loopback address of its own, and ports below those that the system picks by itself, so
// that nothing takes them while the node is down.
func newBrokers(t *testing.T, kind layout, toml string) *brokers {
	b := &brokers{t: t, layout: kind}
	subnet := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))
	for i := range map[layout]int{single: 1, linked: 2, clustered: 3}[kind] {
		n, transport := &node{addr: fmt.Sprint(subnet, i+1, ":7402"), toml: toml}, &http.Transport{MaxIdleConnsPerHost: 32}
		t.Cleanup(transport.CloseIdleConnections)
		n.api = &httpapi.Client{URL: "http://" + n.addr, Transport: transport}
		if kind == clustered {
			n.toml = fmt.Sprintf("cluster = ['%[1]s1:7400', '%[1]s2:7400', '%[1]s3:7400']\ncluster_listen = '%[1]s%[2]d:7400'\n", subnet, i+1) + toml
		} else if i > 0 {
			n.toml += fmt.Sprintf("\n[[link]]\naddress = %q\n", b.nodes[0].addr)
		}
		n.toml = "undo_window = '24h'\njournal.file_size = '1MiB'\n" + n.toml
		n.process = harness.SpawnAt(t, binary(t), n.addr, n.toml)
		b.nodes = append(b.nodes, n)
	}
	b.home, b.away = b.nodes[0], b.nodes[len(b.nodes)-1]
	b.awaitHealth()
	return b
}

func binary(t *testing.T) string {
	if *binaryFlag != "" {
		return *binaryFlag
	}
	return harness.RaceBinary(t)
}

// stores returns one node for each set of queues.
func (b *brokers) stores() []*node {
	if b.layout == linked {
		return b.nodes
	}
	return b.nodes[:1]
}

func (b *brokers) awaitHealth() {
	for _, n := range b.nodes {
		n.process.AwaitHealth(http.StatusOK, "ok")
	}
}

// era names a time without a crash. A cluster has none for certain: on a busy machine it may change its leader.
func (b *brokers) era() int64 {
	if n := b.changes.Load(); n%2 == 0 && b.layout != clustered {
		return n / 2
	}
	return unsteady
}

// steadySince says whether no broker has been down since an era was current.
func (b *brokers) steadySince(era int64) bool { return era != unsteady && era == b.era() }

// term rises with each of a cluster's elections. Other brokers have none.
func (b *brokers) term() (uint64, error) {
	if b.layout != clustered {
		return 0, nil
	}
	status, err := admin.GetCluster.Do(b.t.Context(), b.home.api, admin.None{})
	return status.Term, err
}

// kill ends a broker as kill -9 does, and starts it again. In a cluster that is the leader, and otherwise each in turn.
func (b *brokers) kill() {
	victim := b.nodes[int(b.changes.Load()/2)%len(b.nodes)]
	if b.layout == clustered {
		harness.Eventually(b.t, "a leader", func() bool {
			status, err := admin.GetCluster.Do(b.t.Context(), b.home.api, admin.None{})
			i := slices.IndexFunc(b.nodes, func(n *node) bool { return strings.Replace(n.addr, ":7402", ":7400", 1) == status.Leader })
			victim = b.nodes[max(i, 0)]
			return err == nil && i >= 0
		})
	}
	b.changes.Add(1)
	victim.process.Kill()
	victim.process.Start()
	b.awaitHealth()
	b.changes.Add(1)
}

// reload sends each node SIGHUP, with more definitions at the end of its file.
func (b *brokers) reload(more string) {
	for _, n := range b.nodes {
		if !n.process.Reload(n.toml, more) {
			b.t.Fatalf("%s did not accept its file", n.addr)
		}
	}
}

var alarming = regexp.MustCompile(`(?s)WARNING: DATA RACE.*?={18}|(?:panic|fatal error): .{0,1000}|level=ERROR[^\n]*`)

func (b *brokers) checkLogs(l *ledger) {
	for _, n := range b.nodes {
		for _, text := range alarming.FindAllString(n.process.Log(), -1) {
			l.fault("in the log of "+n.addr, "%s", text)
		}
	}
}
