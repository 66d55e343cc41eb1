package wire

// BasicQos limits unacknowledged deliveries.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) id() ID { return classBasic<<16 | 10 }
func (m *BasicQos) fields(c *coder) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue, ConsumerTag                string
	NoLocal, NoAck, Exclusive, NoWait bool
	Arguments                         Table
}

func (*BasicConsume) id() ID { return classBasic<<16 | 20 }
func (m *BasicConsume) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers BasicConsume.
type BasicConsumeOk struct{ ConsumerTag string }

func (*BasicConsumeOk) id() ID            { return classBasic<<16 | 21 }
func (m *BasicConsumeOk) fields(c *coder) { c.shortString(&m.ConsumerTag) }

// BasicCancel ends a consumer; either side may send it.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) id() ID { return classBasic<<16 | 30 }
func (m *BasicCancel) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers BasicCancel.
type BasicCancelOk BasicConsumeOk

func (*BasicCancelOk) id() ID            { return classBasic<<16 | 31 }
func (m *BasicCancelOk) fields(c *coder) { (*BasicConsumeOk)(m).fields(c) }

// BasicPublish precedes a message from the client.
type BasicPublish struct {
	Exchange, RoutingKey string
	Mandatory, Immediate bool
}

func (*BasicPublish) id() ID { return classBasic<<16 | 40 }
func (m *BasicPublish) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn precedes a message that reached no queue.
type BasicReturn struct {
	Code                       Code
	Text, Exchange, RoutingKey string
}

func (*BasicReturn) id() ID { return classBasic<<16 | 50 }
func (m *BasicReturn) fields(c *coder) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicDeliver precedes a message for a consumer.
type BasicDeliver struct {
	ConsumerTag          string
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey string
}

func (*BasicDeliver) id() ID { return classBasic<<16 | 60 }
func (m *BasicDeliver) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicGet asks for one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) id() ID { return classBasic<<16 | 70 }
func (m *BasicGet) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk precedes the message that BasicGet asked for.
type BasicGetOk struct {
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey string
	Messages             uint32
}

func (*BasicGetOk) id() ID { return classBasic<<16 | 71 }
func (m *BasicGetOk) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.long(&m.Messages)
}

// BasicGetEmpty says that there is none.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) id() ID          { return classBasic<<16 | 72 }
func (*BasicGetEmpty) fields(c *coder) { c.shortString(new(string)) }

// BasicAck acknowledges deliveries, or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) id() ID { return classBasic<<16 | 80 }
func (m *BasicAck) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) id() ID { return classBasic<<16 | 90 }
func (m *BasicReject) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is BasicRecover without an answer.
type BasicRecoverAsync BasicRecover

func (*BasicRecoverAsync) id() ID            { return classBasic<<16 | 100 }
func (m *BasicRecoverAsync) fields(c *coder) { (*BasicRecover)(m).fields(c) }

// BasicRecover hands back every unacknowledged delivery.
type BasicRecover struct{ Requeue bool }

func (*BasicRecover) id() ID            { return classBasic<<16 | 110 }
func (m *BasicRecover) fields(c *coder) { c.bits(&m.Requeue) }

// BasicNack refuses deliveries, or publishes.
type BasicNack struct {
	DeliveryTag       uint64
	Multiple, Requeue bool
}

func (*BasicNack) id() ID { return classBasic<<16 | 120 }
func (m *BasicNack) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}

// ConfirmSelect turns publisher confirms on.
type ConfirmSelect struct{ NoWait bool }

func (*ConfirmSelect) id() ID            { return classConfirm<<16 | 10 }
func (m *ConfirmSelect) fields(c *coder) { c.bits(&m.NoWait) }
