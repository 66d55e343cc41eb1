package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/vhost"
)

// maxBranchSamples is how many of the messages that a branch sends, and of those that it consumes, can be named.
const maxBranchSamples = 20

// BranchStatus is an XA branch that awaits its outcome.
type BranchStatus struct {
	XID      XID
	Prepared time.Time
	Queues   []BranchQueue
	Messages []BranchMessage // some of them
}

// BranchQueue counts what a branch will do to a queue if it commits.
type BranchQueue struct {
	VHost    string `json:"vhost"`
	Queue    string `json:"queue"`
	Sends    int64  `json:"sends"`
	Consumes int64  `json:"consumes"`
}

// BranchMessage names a message of a branch.
type BranchMessage struct {
	Queue     string `json:"queue"`
	Sent      bool   `json:"sent"` // or else consumed
	ID        uint64 `json:"id"`
	MessageID string `json:"message_id,omitempty"` // its sender's
	Bytes     int    `json:"bytes"`
}

func sample(q *vhost.Queue, m *message.Message, sent bool) BranchMessage {
	value, _ := q.VHost.Codecs.Property(m, "JMSMessageID")
	id, _ := value.(string)
	return BranchMessage{Queue: q.Name(), Sent: sent, ID: m.ID, MessageID: id[:min(len(id), define.MaxNameBytes)], Bytes: len(m.Body)}
}

// Branches returns the prepared branches, the oldest first.
func (h *Hub) Branches() (list []BranchStatus) {
	for _, br := range h.preparedBranches() {
		status, acks := br.status()
		for _, a := range acks {
			if m := a.queue.Message(a.Entry); m != nil {
				status.Messages = append(status.Messages, sample(a.queue, m, false))
			}
		}
		list = append(list, status)
	}
	slices.SortStableFunc(list, func(a, b BranchStatus) int { return a.Prepared.Compare(b.Prepared) })
	return list
}

// BranchCounts is Branches without the messages, and reads nothing from the store.
func (h *Hub) BranchCounts() (list []BranchStatus) {
	for _, br := range h.preparedBranches() {
		status, _ := br.status()
		list = append(list, status)
	}
	return list
}

// status also returns some of the deliveries that the branch holds.
func (br *branch) status() (status BranchStatus, acks []settlement) {
	br.mu.Lock()
	defer br.mu.Unlock()
	counts := map[*vhost.Queue]BranchQueue{}
	for q, total := range br.totals {
		c := counts[q]
		for _, l := range total.Lanes {
			c.Sends += l.Count
		}
		counts[q] = c
	}
	for _, a := range br.acks {
		c := counts[a.queue]
		c.Consumes++
		counts[a.queue] = c
		if a.Entry != nil && len(acks) < maxBranchSamples {
			acks = append(acks, a.settlement)
		}
	}
	status = BranchStatus{XID: *br.xid, Prepared: br.preparedAt.UTC(), Messages: slices.Clone(br.samples)}
	for _, q := range slices.SortedFunc(maps.Keys(counts), func(a, b *vhost.Queue) int { return cmp.Compare(a.Name(), b.Name()) }) {
		c := counts[q]
		c.VHost, c.Queue = q.VHost.Name(), q.Name()
		status.Queues = append(status.Queues, c)
	}
	return status, acks
}

// FinishBranch commits or rolls back a prepared branch in place of its transaction manager.
func (h *Hub) FinishBranch(ctx context.Context, xid XID, commit bool) error {
	if !slices.Contains(h.Prepared(), xid) {
		return fault.New(fault.UnknownTx, "no prepared transaction has that id: it may have been finished")
	}
	return h.Call(ctx, h.hosts.Ensure(define.DefaultVHost), func(c *Conn, done func(error)) error {
		tx, err := c.Branch(xid)
		switch {
		case err != nil:
		case commit:
			tx.CommitPrepared(done)
		default:
			tx.Rollback(done)
		}
		return err
	})
}
