package replicated

import (
	"context"
	"errors"
	"net"
	"time"
)

// route leads to the node that serves clients, for as long as it does.
type route struct {
	address string
	term    uint64
	ctx     context.Context
	end     context.CancelFunc
}

// DialLeader opens a connection that the leader's Options.Tunnel gets, and that is closed when it no longer leads.
// It waits out an election, but not the lack of a majority. Its error says why nobody serves.
func (n *Node) DialLeader(ctx context.Context) (net.Conn, error) {
	for {
		v, changed := n.look()
		why := errors.New(v.why())
		var again <-chan time.Time
		if v.offer != nil {
			return nil, why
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

// inboundTunnel is the leader's end of a tunnel, through which a follower passes a client's connection.
type inboundTunnel struct {
	net.Conn
	from  uint64
	since time.Time
}

// serveTunnel serves a tunnel, from the connection's goroutine. It outlives the leadership, to give the client its
// last replies.
func (r *replica) serveTunnel(conn net.Conn, from uint64) {
	t := &inboundTunnel{conn, from, time.Now()}
	r.mail.post(func() { r.tunnels[t] = true })
	defer r.mail.post(func() { delete(r.tunnels, t) })
	r.node.Tunnel(r.node.ctx, conn)
}

// closeSilentTunnels closes the tunnels of a follower that has fallen silent, so that its clients' messages go to others. TCP
// would take minutes to notice.
func (r *replica) closeSilentTunnels() {
	cutoff := r.now.Add(-2 * r.node.Timeout)
	for t := range r.tunnels {
		if t.since.Before(cutoff) && r.heardAt(t.from).Before(cutoff) {
			_ = t.Close()
		}
	}
}
