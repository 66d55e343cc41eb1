package wire

import (
	"fmt"
	"strings"
)

// Condition is the kind of an Error.
type Condition Symbol

// The conditions.
const (
	NotFound              Condition = "amqp:not-found"
	Unauthorized          Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLocked        Condition = "amqp:resource-locked"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	ResourceDeleted       Condition = "amqp:resource-deleted"
	IllegalState          Condition = "amqp:illegal-state"
	ConnectionForced      Condition = "amqp:connection:forced"
	FramingError          Condition = "amqp:connection:framing-error"
	HandleInUse           Condition = "amqp:session:handle-in-use"
	UnattachedHandle      Condition = "amqp:session:unattached-handle"
	TransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	UnknownTransaction    Condition = "amqp:transaction:unknown-id"
	TransactionRollback   Condition = "amqp:transaction:rollback"
)

// maxDescriptionBytes lets an error fit the smallest frame that a peer may ask for.
const maxDescriptionBytes = 360

// Errorf returns an error with this condition.
func (c Condition) Errorf(format string, args ...any) *Error {
	description := fmt.Sprintf(format, args...)
	description = description[:min(len(description), maxDescriptionBytes)]
	return &Error{Condition: c, Description: strings.ToValidUTF8(description, "?")}
}

// Error is why something is refused or ended (section 2.8.14).
type Error struct {
	Condition   Condition
	Description string
	Info        Value
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

func (e *Error) fields(c *Coder) Descriptor {
	condition := Symbol(e.Condition)
	text(c, &condition)
	if !c.writing {
		e.Condition = Condition(condition)
	}
	text(c, &e.Description)
	c.value(&e.Info)
	return TypeError
}

// Value returns the error as a field, which is null for no error.
func (e *Error) Value() Value {
	if e == nil {
		return nil
	}
	return Encode(e)
}
