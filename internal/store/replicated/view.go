package replicated

import (
	"context"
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
	card    card
	members membership
	replica *replica // nil unless the node is a member
	offer   *tenure  // nil unless it leads a majority
	route   *route   // nil unless another node serves clients

	served time.Time // when it last had an offer or a route
}

// route leads to the node that serves clients, for as long as it does.
type route struct {
	address string
	term    uint64
	ctx     context.Context
	end     context.CancelFunc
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
	if v.served = old.served; old.offer != nil || old.route != nil {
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
	c := n.card()
	c.ID = 0
	n.show(view{card: c, status: Status{Cluster: c.Cluster, Node: n.Address, Role: Joining, Problem: problem, Members: []Member{}}})
}

// Status returns the node's view of its cluster. The node is ready for clients if that has no Problem.
func (n *Node) Status() Status {
	v, _ := n.look()
	v.status.Members = slices.Clone(v.status.Members)
	return v.status
}

// ErrLeading is DialLeader's answer while the node itself has a tenure.
var ErrLeading = errors.New("this node leads the cluster")

// DialLeader opens a connection that the leader's Options.Tunnel gets, and that is closed when it no longer leads.
// It waits out an election, but not the lack of a majority. Its error says why nobody serves.
func (n *Node) DialLeader(ctx context.Context) (net.Conn, error) {
	for {
		v, changed := n.look()
		why := errors.New(v.why())
		var again <-chan time.Time
		if v.offer != nil {
			return nil, ErrLeading
		} else if v.route != nil {
			conn, err := n.tunnel(ctx, v.route)
			if err == nil {
				return conn, nil
			}
			why, again = err, time.After(n.retry())
		} else if left := time.Until(v.served.Add(2 * n.Timeout)); left > 0 {
			again = time.After(left)
		} else {
			return nil, why
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return nil, why
		case <-n.ctx.Done():
			return nil, errStopped
		}
	}
}

func (n *Node) tunnel(ctx context.Context, r *route) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	conn, _, err := n.call(ctx, r.address, forTunnel)
	if err != nil {
		return nil, err
	}
	return tunnel{conn, closeWith(r.ctx, conn)}, nil
}

type tunnel struct {
	net.Conn
	end func()
}

func (t tunnel) CloseWrite() error {
	if half, ok := t.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return t.Close()
}

func (t tunnel) Close() error {
	t.end()
	return nil
}

// complaints logs troubles that repeat, each at most once a minute.
type complaints struct {
	logger *slog.Logger

	mu     sync.Mutex
	logged map[string]bool
	since  time.Time
}

func (c *complaints) warn(text, peer string, err error) {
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
