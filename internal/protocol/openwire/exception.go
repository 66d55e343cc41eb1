package openwire

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

// class is a Java exception class. The names are those of javax.jms, which newer clients turn into jakarta.jms.
type class string

const (
	general               class = "javax.jms.JMSException"
	illegalState          class = "javax.jms.IllegalStateException"
	invalidClientID       class = "javax.jms.InvalidClientIDException"
	invalidDestination    class = "javax.jms.InvalidDestinationException"
	invalidSelector       class = "javax.jms.InvalidSelectorException"
	messageFormat         class = "javax.jms.MessageFormatException"
	resourceAllocation    class = "javax.jms.ResourceAllocationException"
	security              class = "java.lang.SecurityException" // the client wraps it in a JMSSecurityException
	transactionRolledBack class = "javax.jms.TransactionRolledBackException"
	xaFailure             class = "javax.transaction.xa.XAException"
)

// exception is an error with the class that the client is to throw.
type exception struct {
	class class
	text  string
}

func (e *exception) Error() string { return e.text }

func (c class) errorf(format string, args ...any) error {
	return &exception{class: c, text: fmt.Sprintf(format, args...)}
}

var classes = map[fault.Code]class{
	fault.InvalidSelector: invalidSelector,
	fault.NotFound:        invalidDestination,
	fault.Locked:          invalidDestination,
	fault.Forbidden:       security,
	fault.Full:            resourceAllocation,
	fault.RolledBack:      transactionRolledBack,
	fault.TxState:         illegalState,
}

func throwable(err error) wire.Throwable {
	c := cmp.Or(classes[fault.CodeOf(err)], general)
	if e, ok := errors.AsType[*exception](err); ok {
		c = e.class
	}
	return wire.Throwable{Class: wire.NewText(string(c)), Message: wire.NewText(err.Error())}
}

// xaCodes are the numbers of javax.transaction.xa.XAException.
var xaCodes = map[fault.Code]int{
	fault.RolledBack: 100, // XA_RBROLLBACK
	fault.UnknownTx:  -4,  // XAER_NOTA
	fault.Invalid:    -5,  // XAER_INVAL
	fault.TxState:    -6,  // XAER_PROTO
}

// xaError makes an XAException of an error. Its code is not on the wire, so the client takes it from the text's end.
func xaError(err error) error {
	const resourceManagerError = -3
	if err == nil || stopping(err) {
		return err
	}
	return xaFailure.errorf("%v xaErrorCode:%d", err, cmp.Or(xaCodes[fault.CodeOf(err)], resourceManagerError))
}

// stopping says whether an error leaves the outcome unknown. It gets no answer, so that a failover client asks again.
func stopping(err error) bool { return fault.CodeOf(err) == fault.Stopped }
