package replicated

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

// view is what a node shows to other goroutines.
type view struct {
	status  Status
	info    nodeInfo
	members membership
	replica *replica    // nil unless the node is a member
	offer   *leadership // nil unless it leads a majority
	route   *route      // nil unless another node serves clients

	served time.Time // when it last had an offer or a route
}

func (v *view) why() string {
	switch {
	case v.status.Problem != "":
		return v.status.Problem
	case v.status.Role == Leader:
		return "this node leads the cluster"
	}
	return "this node follows " + v.status.Leader
}

func (n *Node) look() (view, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view, n.changed
}

func (n *Node) show(v view) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.view
	v.served = old.served
	if old.offer != nil || old.route != nil {
		v.served = time.Now()
	}
	n.view = v
	if old.route != nil && old.route != v.route {
		old.route.end()
	}
	if old.offer != v.offer || old.route != v.route || old.status.Leader != v.status.Leader || old.status.Problem != v.status.Problem {
		close(n.changed)
		n.changed = make(chan struct{})
	}
}

// idle shows a node that runs no replica.
func (n *Node) idle(problem string) {
	c := n.info()
	c.ID = 0
	n.show(view{info: c, status: Status{Cluster: c.Cluster, Node: n.Address, Role: Joining, Problem: problem, Members: []Member{}}})
}

// Status returns the node's view of its cluster. The node is ready for clients if that has no Problem.
func (n *Node) Status() Status {
	v, _ := n.look()
	v.status.Members = slices.Clone(v.status.Members)
	return v.status
}

// warnings logs troubles that repeat, each at most once a minute.
type warnings struct {
	logger *slog.Logger

	mu     sync.Mutex
	logged map[string]bool
	since  time.Time
}

func (c *warnings) warn(text, peer string, err error) {
	const mostPerMinute = 100
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) > time.Minute {
		c.logged, c.since = map[string]bool{}, time.Now()
	}
	if key := text + peer + plain(err); !c.logged[key] && len(c.logged) < mostPerMinute {
		c.logged[key] = true
		c.logger.Warn(text, "node", peer, "cause", plain(err))
	}
}

// plain leaves the addresses out of a network error, since one of them differs each time.
func plain(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return cause(err)
}
