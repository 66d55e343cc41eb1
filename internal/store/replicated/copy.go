package replicated

import (
	"context"
	"errors"
	"net"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/backup"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/replicated/raftlog"
)

// copyStallTimeout allows for the receiver's syncs, and for the sender's search of a sparse journal.
const copyStallTimeout = 30 * time.Second

// sendCopy writes a backup of the journal, with its position, from the connection's goroutine. The log is not
// trimmed meanwhile, so that the receiver can go on from there.
func (r *replica) sendCopy(conn net.Conn, to string) {
	r.mail.post(func() { r.copies++ })
	defer r.mail.post(func() { r.copies, r.copied = r.copies-1, time.Now() })
	err := r.machine.catchUp()
	if err == nil {
		r.node.Logger.Info("sending a copy of the store", "node", to)
		err = backup.Write(deadlineConn{conn, copyStallTimeout}, r.machine.Journal)
	}
	r.endIfDamaged(err)
	if err != nil {
		r.node.warnings.warn("could not send a copy of the store", to, err)
	}
}

// receiveCopy restores a backup beside the node's journal, and returns its position.
func (n *Node) receiveCopy(ctx context.Context, conn net.Conn, from string) (p appliedState, err error) {
	defer closeWith(ctx, conn)()
	n.Logger.Info("fetching a copy of the store", "node", from)
	incoming := n.dir.under(incomingDir)
	if err := journal.Remove(incoming); err != nil {
		return p, err
	}
	reader, err := backup.NewReader(deadlineConn{conn, copyStallTimeout})
	if err != nil {
		return p, err
	}
	j, err := journal.Open(incoming)
	if err != nil {
		return p, err
	}
	var state *store.State
	if err = store.Import(j, reader.Export); err == nil {
		state, err = j.State()
	}
	if err = errors.Join(err, j.Close()); err != nil {
		return p, errors.Join(err, journal.Remove(incoming))
	}
	return readAppliedState(state)
}

// lacks reports whether the log neither has a committed entry nor has gone past it.
func (r *replica) lacks(p raftlog.Point) bool { return p.Index > r.commit && !r.log.Has(p) }

// fetch answers a leader that no longer has the entries which this node needs. The node keeps its files and its
// vote until the copy is whole.
func (r *replica) fetch(m *pb.Message) {
	leader := r.infos[m.GetFrom()].Address
	if r.fetching {
		return
	}
	r.fetching = true
	r.workers.Go(func() {
		var p appliedState
		conn, _, err := r.node.call(r.ctx, leader, forCopy)
		if err == nil {
			p, err = r.node.receiveCopy(r.ctx, conn, leader)
		}
		if err != nil && r.ctx.Err() == nil {
			r.node.warnings.warn("cannot fetch a copy of the store", leader, err)
			pause(r.ctx, r.node.Timeout)
		}
		r.mail.post(func() {
			r.fetching = false
			if err == nil && r.lacks(p.Point) {
				r.end(errOutdated)
			} else if err == nil { // another leader had the entries
				r.end(journal.Remove(r.node.dir.under(incomingDir)))
			}
		})
	})
}

// How much of the log is kept, in files of the journal's size.
const (
	keptFiles = 8   // always, for a node that comes back soon
	heldFiles = 256 // for a node that is catching up
)

// trim drops the entries that nobody needs, once the journal has made them durable.
func (r *replica) trim() {
	fileBytes := r.node.Journal.FileBytes
	floor := r.log.Leaving(keptFiles * fileBytes)
	if r.copies > 0 || r.now.Sub(r.copied) < r.node.stallTimeout() {
		floor = 0
	}
	for id, p := range r.progress {
		if r.hears(id) {
			floor = min(floor, p.Match)
		}
	}
	floor, worthBytes := max(floor, r.log.Leaving(heldFiles*fileBytes)), fileBytes
	if r.log.Cramped() {
		floor, worthBytes = r.log.Last(), fileBytes/16
	}
	floor = min(floor, r.machine.Index)
	if r.trimming || r.log.BytesAfter(0)-r.log.BytesAfter(floor) < worthBytes {
		return
	}
	r.trimming = true
	r.machine.Append(&store.Batch{Done: func() {
		r.mail.post(func() {
			r.trimming = false
			r.log.Trim(floor)
		})
	}})
}
