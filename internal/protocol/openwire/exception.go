package openwire

import "fmt"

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
