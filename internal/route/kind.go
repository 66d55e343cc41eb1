package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Kind is the rule by which an exchange picks bindings.
type Kind uint8

// The kinds of exchange.
const (
	Direct  Kind = iota // those whose key is the routing key
	Fanout              // all
	Topic               // those whose key, as a Pattern, matches the routing key
	Headers             // those whose HeaderMatch the message satisfies
)

var kindNames = []string{Direct: "direct", Fanout: "fanout", Topic: "topic", Headers: "headers"}

// ErrUnknownKind is wrapped by the error for a name that no kind has.
var ErrUnknownKind = errors.New("unknown exchange type")

// ParseKind returns the kind that has the given AMQP name.
func ParseKind(name string) (Kind, error) {
	i := slices.Index(kindNames, name)
	if i < 0 {
		return 0, fmt.Errorf("%w %.64q: use direct, fanout, topic or headers", ErrUnknownKind, name)
	}
	return Kind(i), nil
}

// String returns the kind's AMQP name.
func (k Kind) String() string { return kindNames[k] }

// MarshalText returns the kind's AMQP name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is ParseKind, and takes an empty text for Direct.
func (k *Kind) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKind(cmp.Or(string(text), Direct.String()))
	return err
}
