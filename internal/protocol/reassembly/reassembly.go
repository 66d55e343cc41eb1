// Package reassembly puts together a message that arrives in several frames.
//
// A client may interleave such messages on its channels or links and finish none of them. So each Buffer is charged
// to its connection's Budget until it is reset. Both belong to the connection's reader.
package reassembly

import (
	"errors"

	"github.com/pabal-mq/pabal/internal/protocol/socket"
)

// Each protocol reports these in its own words.
var (
	ErrTooLong    = errors.New("the message is longer than it may be")
	ErrOverBudget = errors.New("the connection has too many bytes of unfinished messages")
)

// Budget bounds the bytes of all the unfinished messages of one connection.
type Budget struct {
	Limit int
	used  int
}

// Used returns the bytes that are charged to the budget.
func (b *Budget) Used() int { return b.used }

// Buffer is what has arrived of one message. The zero value is empty.
type Buffer struct {
	data    []byte
	charged int
}

// Bytes returns the parts so far, joined, or nil if there are none. They stay valid after Reset.
func (m *Buffer) Bytes() []byte { return m.data }

// Grow makes room for a part of n bytes, in larger steps than Add takes but never beyond total.
func (m *Buffer) Grow(n, total int) {
	if len(m.data)+n <= total {
		m.data = socket.Grow(m.data, n, total)
	}
}

// Add copies a part to the end of a message that may have maxBytes in all. With ErrTooLong it has added nothing. With
// ErrOverBudget it has added the part, so a caller whose message is now whole may still use that.
func (m *Buffer) Add(budget *Budget, part []byte, maxBytes int) error {
	if len(m.data)+len(part) > maxBytes {
		return ErrTooLong
	}
	m.data = append(m.data, part...)
	return m.Charge(budget, len(part))
}

// Charge counts n bytes that the caller keeps for the message elsewhere, such as its headers.
func (m *Buffer) Charge(budget *Budget, n int) error {
	m.charged += n
	budget.used += n
	if budget.used > budget.Limit {
		return ErrOverBudget
	}
	return nil
}

// Reset lets go of the message, whole or not, and gives its bytes back to the budget.
func (m *Buffer) Reset(budget *Budget) {
	budget.used -= m.charged
	*m = Buffer{}
}
