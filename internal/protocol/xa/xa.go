// Package xa carries out what a transaction manager asks of a branch, for the protocols whose clients implement
// javax.transaction.xa.XAResource. How a branch is started and found differs, and stays with each protocol.
package xa

import "github.com/pabal-mq/pabal/internal/session"

// Operation is a method of XAResource that acts on an existing branch.
type Operation uint8

// The operations.
const (
	End Operation = iota + 1 // once it is answered, any connection may prepare the branch
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
)

// Vote is the result of an operation that succeeded, with XAResource's numbers.
type Vote int32

// The votes.
const (
	OK       Vote = 0
	ReadOnly Vote = 3 // a prepare found no work: the branch has ended, and needs no commit
)

// ID returns the broker's form of an Xid, which does not point into the frame.
func ID(format int32, global, branch []byte) session.XID {
	return session.XID{Format: format, Global: string(global), Branch: string(branch)}
}

// Do starts an operation, after the branch's earlier sends. The connection's writer calls done when its result is durable.
func Do(branch *session.Tx, operation Operation, done func(Vote, error)) {
	finished := func(err error) { done(OK, err) }
	switch operation {
	case End:
		branch.Then(func() { done(OK, nil) })
	case Prepare:
		branch.Prepare(func(readOnly bool, err error) {
			if readOnly {
				done(ReadOnly, err)
			} else {
				done(OK, err)
			}
		})
	case CommitOnePhase:
		branch.Commit(finished)
	case CommitTwoPhase:
		branch.CommitPrepared(finished)
	case Rollback:
		branch.Rollback(finished)
	}
}
