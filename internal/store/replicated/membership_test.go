package replicated

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

func expectRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal with %q", err, text)
	}
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
		all.startAll()
		a.fill(1, 3)
		ctx, d := t.Context(), all.addHost()
		d.start()
		d.expectProblem("pabal cluster add d:1")
		expectRefusal(t, b.Add(ctx, d.address), "not the leader")
		expectRefusal(t, a.Add(ctx, b.address), "a member already")
		must(t, a.Add(ctx, d.address))
		expectMessages(t, d.takeOver(), 3)

		expectRefusal(t, d.Remove(ctx, d.address), "transfer")
		expectRefusal(t, d.Remove(ctx, "x:1"), "the members are a:1, b:1, c:1, d:1")
		must(t, d.Remove(ctx, a.address))
		a.expectProblem("a:1 is not a member")
		a.kill()
		b.kill()
		time.Sleep(time.Second)
		_, err := d.Transfer(ctx, b.address)
		expectRefusal(t, err, "is down")
		expectRefusal(t, d.Remove(ctx, c.address), "no majority")
		must(t, d.Remove(ctx, b.address))
		expectRefusal(t, d.Remove(ctx, c.address), "one disk")

		b.start() // it has missed its own removal
		b.expectProblem("b:1 is not a member")
		must(t, d.Add(ctx, b.address))
		expectMessages(t, b.takeOver(), 3)
	})
}

func TestAFirstStartNeedsAllNodes(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
		a.start()
		b.start()
		time.Sleep(10 * time.Second)
		a.expectProblem("a first start needs all nodes", "c:1: connection refused")
		c.start()
		expectMessages(t, all.settle().acquire(), 0)
	})
}

func (h *host) holdSingleBroker(messages store.Seq) {
	j, err := journal.Open(h.journal())
	must(h.t, err)
	send(h.t, j, 1, messages)
	must(h.t, j.Close())
}

func (h *host) files() map[string]string {
	files := map[string]string{}
	for _, dir := range []string{dataDir, dataDir + "/" + logDir} {
		names, _ := h.disk.List(dir)
		for _, name := range names {
			data, _ := disk.ReadFile(h.disk, dir+"/"+name)
			files[dir+"/"+name] = string(data)
		}
	}
	return files
}

// otherVersion is a network through which each side seems to the other to speak the next version of the protocol.
type otherVersion struct{ Network }

func (n otherVersion) Admit(ctx context.Context, conn net.Conn) (net.Conn, error) {
	conn, err := n.Network.Admit(ctx, conn)
	return otherVersionConn{conn}, err
}

func (n otherVersion) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := n.Network.Dial(ctx, address)
	return otherVersionConn{conn}, err
}

type otherVersionConn struct{ net.Conn }

func raiseVersion(p []byte) []byte {
	const field = `"version":%d`
	return bytes.ReplaceAll(p, fmt.Appendf(nil, field, protocolVersion), fmt.Appendf(nil, field, protocolVersion+1))
}

func (c otherVersionConn) Write(p []byte) (int, error) { return c.Conn.Write(raiseVersion(p)) }

func (c otherVersionConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return copy(p, raiseVersion(p[:n])), err
}

func TestAConflictIsRefusedOnBothSidesAndChangesNothing(t *testing.T) {
	for want, prepare := range map[string]func(all *cluster, a, b, c *host){
		"first-start lists differ": func(_ *cluster, _, _, c *host) { c.seeds = []string{"a:1", "c:1", "x:1"} },
		"of the cluster protocol": func(all *cluster, _, _, c *host) {
			all.adjust = func(h *host, o *Options) {
				if h == c {
					o.Network = otherVersion{o.Network}
				}
			}
		},
		"both hold a single broker's data": func(_ *cluster, a, _, c *host) {
			a.holdSingleBroker(1)
			c.holdSingleBroker(2)
		},
	} {
		scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
			prepare(all, a, b, c)
			before := []any{a.files(), b.files(), c.files()}
			all.startAll()
			time.Sleep(10 * time.Second)
			for _, h := range []*host{a, c} {
				h.expectProblem(want)
				h.expectLog(want)
			}
			if !reflect.DeepEqual(before, []any{a.files(), b.files(), c.files()}) {
				t.Errorf("files have changed, though %s", want)
			}
		})
	}
}

func TestAClusterTakesNoNodeThatHasOtherData(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, c *host) {
		other := newCluster(t, 3).startAll()
		other.hosts[2].fill(1, 7)
		other.hosts[2].stop()
		all.startAll()
		a.fill(1, 3)

		c.kill()
		c.disk = other.hosts[2].disk
		c.start()
		c.expectProblem("belongs to the cluster", a.Status().Cluster)
		a.expectLog("belongs to the cluster", c.Status().Cluster)
		c.stop()
		other.hosts[2].disk = c.disk
		other.hosts[2].start()
		expectMessages(t, other.hosts[2].takeOver(), 7)

		c.disk = simulated.New()
		c.holdSingleBroker(5)
		before := c.files()
		c.start()
		c.expectProblem("c:1 holds a single broker's data")
		a.expectLog("c:1 holds a single broker's data")
		time.Sleep(10 * time.Second)
		if !reflect.DeepEqual(before, c.files()) {
			t.Error("the single broker's files have changed")
		}
		c.stop()
		expectMessages(t, a.takeOver(), 3)
	})
}

func TestADirectoryKeepsItsAddress(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, _ *host) {
		all.startAll().settle()
		a.stop()
		b.stop()
		a.disk = b.disk
		if err := a.try(); err == nil || !strings.Contains(err.Error(), "belongs to the node b:1") {
			t.Fatalf("the start gave %v", err)
		}
	})
}

// The follower has synced the last message, and has not heard that it is committed.
func TestRecoveryKeepsAllThatTheSurvivorHas(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, b, c *host) {
		all.startAll()
		s := a.takeOver()
		send(t, s, 1, 3)
		c.kill()
		all.network.set(b.address, a.address, link{cut: true})
		s.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(4, 10, 1)}})
		time.Sleep(100 * time.Millisecond)
		if _, err := Recover(b.journal()); !errors.Is(err, disk.ErrLocked) {
			t.Errorf("the recovery of a running node gave %v", err)
		}
		a.kill()
		b.kill()
		b.isolate(false)

		ahead, err := Examine(b.journal())
		must(t, err)
		behind, err := Examine(c.journal())
		must(t, err)
		if ahead.Term != behind.Term || ahead.Entry <= behind.Entry || !IsNode(b.journal()) {
			t.Errorf("the survivors are described as %+v and %+v", ahead, behind)
		}
		_, err = Recover(b.journal())
		must(t, err)
		if _, err := Recover(b.journal()); err == nil || IsNode(b.journal()) {
			t.Errorf("a second recovery gave %v", err)
		}
		a.disk, c.disk = simulated.New(), simulated.New()
		all.startAll()
		expectMessages(t, c.takeOver(), 4)
	})
}

func TestRecoveryGoesOnFromADamagedSurvivor(t *testing.T) {
	scenario(t, func(t *testing.T, all *cluster, a, _, _ *host) {
		all.startAll()
		a.fill(1, 3)
		for _, h := range all.hosts {
			h.stop()
		}
		a.rot(t, dataDir, "<2>")
		a.rot(t, dataDir+"/"+logDir, "<3>")
		s, err := Recover(a.journal())
		must(t, err)
		if s.Damage == nil || len(s.Journal.Lost) != 1 {
			t.Errorf("the recovery reports %v and %+v", s.Damage, s.Journal)
		}
		j, err := journal.Open(a.journal())
		must(t, err)
		expectMessages(t, j, 2)
	})
}
