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

	TypeOpen, TypeBegin, TypeAttach         Descriptor = 0x10, 0x11, 0x12
	TypeFlow, TypeTransfer, TypeDisposition Descriptor = 0x13, 0x14, 0x15
	TypeDetach, TypeEnd, TypeClose          Descriptor = 0x16, 0x17, 0x18
	TypeError                               Descriptor = 0x1d

	TypeReceived, TypeAccepted, TypeRejected, TypeReleased, TypeModified Descriptor = 0x23, 0x24, 0x25, 0x26, 0x27
	TypeSource, TypeTarget, TypeDeleteOnClose                            Descriptor = 0x28, 0x29, 0x2b

	TypeCoordinator, TypeDeclare, TypeDischarge, TypeDeclared, TypeTxState Descriptor = 0x30, 0x31, 0x32, 0x33, 0x34

	TypeMechanisms, TypeInit, TypeChallenge, TypeResponse, TypeOutcome Descriptor = 0x40, 0x41, 0x42, 0x43, 0x44

	TypeHeader, TypeDeliveryAnnotations, TypeAnnotations Descriptor = 0x70, 0x71, 0x72
	TypeProperties, TypeApplicationProperties            Descriptor = 0x73, 0x74
	TypeData, TypeSequence, TypeValue, TypeFooter        Descriptor = 0x75, 0x76, 0x77, 0x78

	// Apache's filters.
	TypeNoLocal, TypeSelector Descriptor = 0x468c_0000_0003, 0x468c_0000_0004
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
