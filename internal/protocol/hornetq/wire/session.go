package wire

// CreateConsumer opens a consumer on a queue.
type CreateConsumer struct {
	ID            int64
	Queue, Filter string
	Browse        bool
	Answer        bool
	Priority      int32
}

func (p *CreateConsumer) code(c *Coder) {
	c.int64(&p.ID)
	c.name(&p.Queue)
	c.optionalName(&p.Filter)
	c.bool(&p.Browse)
	c.bool(&p.Answer)
	if c.version >= Correlated && c.more() {
		c.int32(&p.Priority)
	}
}

// The credits of a consumer that are not a number of bytes.
const (
	UnlimitedCredit = -1
	ResetCredit     = 0
)

// ConsumerControl closes a consumer, gives it credit, or asks for a marker behind the messages that are ready for it.
type ConsumerControl struct {
	Consumer int64
	Credit   int32
	Sequence int64 // of the marker
}

func (p *ConsumerControl) code(c *Coder) {
	c.int64(&p.Consumer)
	switch c.kind {
	case TypeConsumerCredit:
		c.int32(&p.Credit)
	case TypeForceDelivery:
		c.int64(&p.Sequence)
	}
}

// Ack acknowledges a consumer's messages up to one, or only that one, or says that it has expired.
type Ack struct {
	Consumer, Message int64
	Answer            bool
}

func (p *Ack) code(c *Coder) {
	c.int64(&p.Consumer)
	c.int64(&p.Message)
	if c.kind != TypeExpired {
		c.bool(&p.Answer)
	}
}

// ProducerCredit asks for bytes to send to an address, or grants or refuses them.
type ProducerCredit struct {
	Bytes   int32
	Address string
}

func (p *ProducerCredit) code(c *Coder) {
	c.int32(&p.Bytes)
	c.name(&p.Address)
}

// XID identifies a branch of a distributed transaction.
type XID struct {
	Format         int32
	Branch, Global []byte
}

func (c *Coder) xid(x *XID) {
	c.int32(&x.Format)
	c.bytes(&x.Branch)
	c.bytes(&x.Global)
}

// XA is an operation on a branch. Its flag says of an end that the work failed, and of a commit that it has one phase.
type XA struct {
	XID  XID
	Flag bool
}

func (p *XA) code(c *Coder) {
	c.xid(&p.XID)
	if c.kind == TypeXAEnd || c.kind == TypeXACommit {
		c.bool(&p.Flag)
	}
}

// XAResult answers an XA operation with a vote or an error code.
type XAResult struct {
	Failed bool
	Code   int32
	Text   string
}

func (p *XAResult) code(c *Coder) {
	c.bool(&p.Failed)
	c.int32(&p.Code)
	c.optionalString(&p.Text)
}

// InDoubt lists the prepared branches.
type InDoubt struct{ XIDs []XID }

func (p *InDoubt) code(c *Coder) { list(c, &p.XIDs, c.xid) }
