package hornetq

import (
	"errors"
	"fmt"

	"github.com/pabal-mq/pabal/internal/broker"
)

// code is the type of one of Core's exceptions, from which the client chooses a JMS one.
type code int32

const (
	internalError       code = 0
	unsupportedPacket   code = 1
	notConnected        code = 2
	queueDoesNotExist   code = 100
	queueExists         code = 101
	objectClosed        code = 102
	invalidFilter       code = 103
	illegalState        code = 104
	securityException   code = 105
	incompatibleVersion code = 108
	largeMessageError   code = 110
	rolledBack          code = 111
	duplicateMetadata   code = 114
	addressFull         code = 210
)

// exception is an error with its code.
type exception struct {
	code code
	text string
}

func (e *exception) Error() string { return e.text }

func (c code) errorf(format string, args ...any) error {
	return &exception{code: c, text: fmt.Sprintf(format, args...)}
}

func codeOf(err error) code {
	if e, ok := errors.AsType[*exception](err); ok {
		return e.code
	}
	switch broker.CodeOf(err) {
	case broker.InvalidSelector:
		return invalidFilter
	case broker.NotFound, broker.Locked, broker.Invalid:
		return queueDoesNotExist // InvalidDestinationException
	case broker.Refused, broker.Forbidden:
		return securityException
	case broker.Mismatch, broker.InUse, broker.TxState:
		return illegalState
	case broker.Full:
		return addressFull
	case broker.RolledBack, broker.UnknownTx:
		return rolledBack
	default:
		return internalError
	}
}

// xaCode is an error code of javax.transaction.xa.XAException.
type xaCode int32

const (
	xaRolledBack  xaCode = 100
	xaFailed      xaCode = -3
	xaUnknown     xaCode = -4
	xaInvalid     xaCode = -5
	xaOutOfOrder  xaCode = -6
	xaDuplicateID xaCode = -8
)

func xaCodeOf(err error) xaCode {
	if codeOf(err) == illegalState && broker.CodeOf(err) != broker.InUse {
		return xaOutOfOrder
	}
	switch broker.CodeOf(err) {
	case broker.RolledBack:
		return xaRolledBack
	case broker.UnknownTx:
		return xaUnknown
	case broker.Invalid:
		return xaInvalid
	case broker.InUse:
		return xaDuplicateID
	default:
		return xaFailed
	}
}
