package protocol

import "github.com/pabal-mq/pabal/internal/session"

// Publisher is where a client's next message goes: into its transaction if it has one, or else straight to the queues.
//
// A send that fails in a transaction fails the commit too, because many clients do not wait for the answer to a send
// and would otherwise commit without the message. Send sees to that for what the broker refuses. For a message that
// never gets that far, such as one that cannot be decoded, the protocol calls Fail.
type Publisher struct {
	Producer *session.Producer
	Tx       *session.Tx // nil outside a transaction
}

// Send adds a message to the reader's batch.
func (p Publisher) Send(s *session.Send) error {
	if p.Tx != nil {
		return p.Tx.Send(*s)
	}
	return p.Producer.Send(*s)
}

// Fail notes that a message could not be sent, so that its transaction, if it has one, cannot commit.
func (p Publisher) Fail(cause error) {
	if p.Tx != nil {
		p.Tx.Fail(cause)
	}
}

// Then has the writer call f when every earlier send has been answered.
func (p Publisher) Then(f func()) {
	if p.Tx != nil {
		p.Tx.Then(f)
	} else {
		p.Producer.Then(f)
	}
}
