package wire

import "errors"

// Kind is the JMS type of a message's body.
type Kind = byte

// The kinds of body.
const (
	PlainKind  Kind = 0
	ObjectKind Kind = 2
	TextKind   Kind = 3
	BytesKind  Kind = 4
	MapKind    Kind = 5
	StreamKind Kind = 6
)

// UUIDBytes is the length of a Message's UUID.
const UUIDBytes = 16

// Message is a Core message.
type Message struct {
	ID         int64  // the broker's, by which it is acknowledged
	Address    Text   // null, from a client before version 129, for that of its session's first message
	UUID       []byte // its JMSMessageID, or nil
	Kind       Kind
	Durable    bool
	Expiration int64
	Timestamp  int64
	Priority   byte
	Properties Properties
	Body       []byte
}

func (c *Coder) uuid(v *[]byte) {
	if c.present(*v != nil) {
		c.raw(v, UUIDBytes)
	}
}

func (c *Coder) headers(m *Message) {
	c.int64(&m.ID)
	c.optionalText(&m.Address)
	c.uuid(&m.UUID)
	c.byte(&m.Kind)
	c.bool(&m.Durable)
	c.int64(&m.Expiration)
	c.int64(&m.Timestamp)
	c.byte(&m.Priority)
	c.properties(&m.Properties)
}

// message codes the body, behind the offset of its end in the frame, and then the headers. From version 129 on that
// offset leaves itself out. Before, the body is followed by the offset of the headers' end.
func (c *Coder) message(m *Message) {
	before := int32(HeaderBytes)
	if c.version < Artemis2 {
		before += 4
	}
	end := before + int32(len(m.Body))
	c.int32(&end)
	c.raw(&m.Body, int(end)-int(before))
	if c.version >= Artemis2 {
		c.headers(m)
		return
	}
	at := len(c.Buf)
	c.int32(new(int32))
	c.headers(m)
	if !c.reading {
		writer(c.Buf[:at]).int32(new(int32(len(c.Buf) - c.start)))
	}
}

// storedVersion starts the stored form. It changes with that form's layout.
const storedVersion = 1

func (c *Coder) stored(m *Message) {
	version := byte(storedVersion)
	c.byte(&version)
	if version != storedVersion {
		c.Fail(errors.New("a newer version of Pabal stored the message"))
	}
	c.byte(&m.Kind)
	c.int64(&m.Timestamp)
	c.uuid(&m.UUID)
	c.properties(&m.Properties)
}

// AppendStored appends what a broker's envelope does not hold, but for the body. It is the same for every version.
func (m *Message) AppendStored(dst []byte) []byte {
	c := writer(dst)
	c.stored(m)
	return c.Buf
}

// Load reads what AppendStored wrote into an empty message.
func (m *Message) Load(stored []byte) error {
	c := reader(stored)
	c.stored(m)
	return c.Err
}

// Send is a message from a client. A large one has no body: that follows in Chunks.
type Send struct {
	Message
	Answer      bool
	Correlation int64
}

func (p *Send) code(c *Coder) {
	if c.kind == TypeSendLarge {
		c.headers(&p.Message)
		return
	}
	c.message(&p.Message)
	c.bool(&p.Answer)
	c.correlation(&p.Correlation)
}

// Receive is a message for a consumer. A large one has no body, but says how many bytes follow in Chunks.
type Receive struct {
	Message
	Consumer   int64
	Deliveries int32 // this one included
	LargeBytes int64
}

func (p *Receive) code(c *Coder) {
	if c.kind == TypeReceive {
		c.message(&p.Message)
	}
	c.int64(&p.Consumer)
	c.int32(&p.Deliveries)
	if c.kind == TypeReceiveLarge {
		c.int64(&p.LargeBytes)
		c.headers(&p.Message)
	}
}

// Chunk is a part of a large message's body.
type Chunk struct {
	Bytes     []byte
	Continues bool
	Consumer  int64 // towards a client

	// From a client.
	TotalBytes  int64 // in the last chunk: of the body, before any compression
	Answer      bool
	Correlation int64
}

func (p *Chunk) code(c *Coder) {
	c.bytes(&p.Bytes)
	c.bool(&p.Continues)
	if c.kind == TypeReceiveChunk {
		c.int64(&p.Consumer)
		return
	}
	if !p.Continues {
		c.int64(&p.TotalBytes)
	}
	c.bool(&p.Answer)
	c.correlation(&p.Correlation)
}
