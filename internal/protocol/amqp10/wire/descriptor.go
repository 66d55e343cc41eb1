package wire

import (
	"math"
	"strings"
)

// Descriptor says what a described value is.
type Descriptor uint64

// The descriptors.
const (
	None    Descriptor = math.MaxUint64
	Unknown Descriptor = math.MaxUint64 - 1

	TypeOpen        Descriptor = 0x10
	TypeBegin       Descriptor = 0x11
	TypeAttach      Descriptor = 0x12
	TypeFlow        Descriptor = 0x13
	TypeTransfer    Descriptor = 0x14
	TypeDisposition Descriptor = 0x15
	TypeDetach      Descriptor = 0x16
	TypeEnd         Descriptor = 0x17
	TypeClose       Descriptor = 0x18
	TypeError       Descriptor = 0x1d

	TypeReceived      Descriptor = 0x23
	TypeAccepted      Descriptor = 0x24
	TypeRejected      Descriptor = 0x25
	TypeReleased      Descriptor = 0x26
	TypeModified      Descriptor = 0x27
	TypeSource        Descriptor = 0x28
	TypeTarget        Descriptor = 0x29
	TypeDeleteOnClose Descriptor = 0x2b

	TypeCoordinator Descriptor = 0x30
	TypeDeclare     Descriptor = 0x31
	TypeDischarge   Descriptor = 0x32
	TypeDeclared    Descriptor = 0x33
	TypeTxState     Descriptor = 0x34

	TypeMechanisms Descriptor = 0x40
	TypeInit       Descriptor = 0x41
	TypeChallenge  Descriptor = 0x42
	TypeResponse   Descriptor = 0x43
	TypeOutcome    Descriptor = 0x44

	TypeHeader                Descriptor = 0x70
	TypeDeliveryAnnotations   Descriptor = 0x71
	TypeAnnotations           Descriptor = 0x72
	TypeProperties            Descriptor = 0x73
	TypeApplicationProperties Descriptor = 0x74
	TypeData                  Descriptor = 0x75
	TypeSequence              Descriptor = 0x76
	TypeValue                 Descriptor = 0x77
	TypeFooter                Descriptor = 0x78

	// Apache's filters.
	TypeNoLocal  Descriptor = 0x468c_0000_0003
	TypeSelector Descriptor = 0x468c_0000_0004
)

// descriptors has the name that each may be given by instead (section 1.2).
var descriptors = map[string]Descriptor{
	"amqp:open:list": TypeOpen, "amqp:begin:list": TypeBegin, "amqp:attach:list": TypeAttach, "amqp:flow:list": TypeFlow,
	"amqp:transfer:list": TypeTransfer, "amqp:disposition:list": TypeDisposition, "amqp:detach:list": TypeDetach,
	"amqp:end:list": TypeEnd, "amqp:close:list": TypeClose, "amqp:error:list": TypeError,

	"amqp:received:list": TypeReceived, "amqp:accepted:list": TypeAccepted, "amqp:rejected:list": TypeRejected,
	"amqp:released:list": TypeReleased, "amqp:modified:list": TypeModified,
	"amqp:source:list": TypeSource, "amqp:target:list": TypeTarget, "amqp:delete-on-close:list": TypeDeleteOnClose,

	"amqp:coordinator:list": TypeCoordinator, "amqp:declare:list": TypeDeclare, "amqp:discharge:list": TypeDischarge,
	"amqp:declared:list": TypeDeclared, "amqp:transactional-state:list": TypeTxState,

	"amqp:sasl-mechanisms:list": TypeMechanisms, "amqp:sasl-init:list": TypeInit, "amqp:sasl-challenge:list": TypeChallenge,
	"amqp:sasl-response:list": TypeResponse, "amqp:sasl-outcome:list": TypeOutcome,

	"amqp:header:list": TypeHeader, "amqp:delivery-annotations:map": TypeDeliveryAnnotations,
	"amqp:message-annotations:map": TypeAnnotations, "amqp:properties:list": TypeProperties,
	"amqp:application-properties:map": TypeApplicationProperties, "amqp:data:binary": TypeData,
	"amqp:amqp-sequence:list": TypeSequence, "amqp:amqp-value:*": TypeValue, "amqp:footer:map": TypeFooter,

	"apache.org:no-local-filter:list": TypeNoLocal, "apache.org:selector-filter:string": TypeSelector,
}

func (d Descriptor) String() string {
	for name, known := range descriptors {
		if known == d {
			return strings.Split(name, ":")[1]
		}
	}
	return "an unknown type"
}
