package wire

import (
	"strconv"
	"strings"
)

// An id or a destination is null when it is zero.

// BrokerID names a broker. To XA it names the resource manager.
type BrokerID struct{ Value Text }

// Type implements Structure.
func (*BrokerID) Type() Type { return TypeBrokerID }

func (v *BrokerID) fields(c *coder) { c.text(&v.Value) }

func (c *coder) brokerID(v *BrokerID) {
	if c.nested(TypeBrokerID, v.Value != nil) {
		v.fields(c)
	}
}

// ConnectionID names a connection. A client keeps it when it reconnects.
type ConnectionID struct{ Value Text }

// Type implements Structure.
func (*ConnectionID) Type() Type { return TypeConnectionID }

func (v *ConnectionID) fields(c *coder) { c.text(&v.Value) }

func (c *coder) connectionID(v *ConnectionID) {
	if c.nested(TypeConnectionID, v.Value != nil) {
		v.fields(c)
	}
}

// SessionID names a session.
type SessionID struct {
	Connection Text
	Value      int64
}

// Type implements Structure.
func (*SessionID) Type() Type { return TypeSessionID }

func (v *SessionID) fields(c *coder) {
	c.text(&v.Connection)
	c.int64(&v.Value)
}

func (c *coder) sessionID(v *SessionID) {
	if c.nested(TypeSessionID, v.Connection != nil) {
		v.fields(c)
	}
}

// ConsumerID names a consumer.
type ConsumerID struct {
	Connection     Text
	Session, Value int64
}

// Type implements Structure.
func (*ConsumerID) Type() Type { return TypeConsumerID }

func (v *ConsumerID) fields(c *coder) {
	c.text(&v.Connection)
	c.int64(&v.Session)
	c.int64(&v.Value)
}

func (c *coder) consumerID(v *ConsumerID) {
	if c.nested(TypeConsumerID, v.Connection != nil) {
		v.fields(c)
	}
}

// String returns the id as Java prints it.
func (v ConsumerID) String() string { return ProducerID(v).String() }

// ProducerID names a producer.
type ProducerID struct {
	Connection     Text
	Session, Value int64
}

// Type implements Structure.
func (*ProducerID) Type() Type { return TypeProducerID }

func (v *ProducerID) fields(c *coder) {
	c.text(&v.Connection)
	c.int64(&v.Value)
	c.int64(&v.Session)
}

func (c *coder) producerID(v *ProducerID) {
	if c.nested(TypeProducerID, v.Connection != nil) {
		v.fields(c)
	}
}

// String returns the id as Java prints it.
func (v ProducerID) String() string {
	return v.Connection.String() + ":" + strconv.FormatInt(v.Session, 10) + ":" + strconv.FormatInt(v.Value, 10)
}

// MessageID names a message. Clients compare only Producer and Sequence.
type MessageID struct {
	View           Text // if set, what applications see
	Producer       ProducerID
	Sequence       int64
	BrokerSequence int64 // the broker's own, which clients give back when they acknowledge or close
}

// Type implements Structure.
func (*MessageID) Type() Type { return TypeMessageID }

func (v *MessageID) fields(c *coder) {
	if c.since(10) {
		c.text(&v.View)
	}
	c.producerID(&v.Producer)
	c.int64(&v.Sequence)
	c.int64(&v.BrokerSequence)
}

func (c *coder) messageID(v *MessageID) {
	if c.nested(TypeMessageID, !v.IsNull()) {
		v.fields(c)
	}
}

// IsNull reports whether there is no id.
func (v *MessageID) IsNull() bool { return v.Producer.Connection == nil }

// String returns the JMSMessageID.
func (v *MessageID) String() string {
	if v.View == nil {
		return v.Producer.String() + ":" + strconv.FormatInt(v.Sequence, 10)
	}
	return "ID:" + strings.TrimPrefix(v.View.String(), "ID:")
}

// TransactionID names a local transaction or an XA branch.
type TransactionID struct {
	Kind Type

	Value      int64 // of a local transaction
	Connection ConnectionID

	FormatID       int32 // of an XA branch
	Global, Branch []byte
}

// Type implements Structure.
func (v *TransactionID) Type() Type { return v.Kind }

func (v *TransactionID) fields(c *coder) {
	if v.Kind == TypeLocalTransactionID {
		c.int64(&v.Value)
		c.connectionID(&v.Connection)
		return
	}
	c.int32(&v.FormatID)
	c.bytes(&v.Global)
	c.bytes(&v.Branch)
}

func (c *coder) transactionID(v *TransactionID) {
	if t := c.typed(v.Kind, TypeLocalTransactionID, TypeXATransactionID); t != 0 {
		v.Kind = t
		v.fields(c)
	}
}

// Destination is a queue or a topic. A name with commas is a list of them.
type Destination struct {
	Kind Type
	Name Text
}

// Type implements Structure.
func (v *Destination) Type() Type { return v.Kind }

func (v *Destination) fields(c *coder) { c.text(&v.Name) }

func (c *coder) destination(v *Destination) {
	if t := c.typed(v.Kind, TypeQueue, TypeTempTopic); t != 0 {
		v.Kind = t
		v.fields(c)
	}
}

// Throwable is a Java exception. Its class is only ever text to the broker.
type Throwable struct{ Class, Message Text }

func (c *coder) throwable(v *Throwable) {
	if c.present(v.Class != nil) {
		c.text(&v.Class)
		c.text(&v.Message)
	}
}

// String returns the exception as Java prints it.
func (v Throwable) String() string {
	if v.Message == nil {
		return v.Class.String()
	}
	return v.Class.String() + ": " + v.Message.String()
}
