package wire

// ExchangeDeclare creates or checks an exchange.
type ExchangeDeclare struct {
	Exchange, Type                                 string
	Passive, Durable, AutoDelete, Internal, NoWait bool
	Arguments                                      Table
}

func (*ExchangeDeclare) id() ID { return classExchange<<16 | 10 }
func (m *ExchangeDeclare) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDelete deletes an exchange.
type ExchangeDelete struct {
	Exchange         string
	IfUnused, NoWait bool
}

func (*ExchangeDelete) id() ID { return classExchange<<16 | 20 }
func (m *ExchangeDelete) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeBind routes from one exchange to another.
type ExchangeBind struct {
	Destination, Source, RoutingKey string
	NoWait                          bool
	Arguments                       Table
}

func (*ExchangeBind) id() ID { return classExchange<<16 | 30 }
func (m *ExchangeBind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbind undoes ExchangeBind.
type ExchangeUnbind ExchangeBind

func (*ExchangeUnbind) id() ID            { return classExchange<<16 | 40 }
func (m *ExchangeUnbind) fields(c *coder) { (*ExchangeBind)(m).fields(c) }

// QueueDeclare creates or checks a queue.
type QueueDeclare struct {
	Queue                                           string
	Passive, Durable, Exclusive, AutoDelete, NoWait bool
	Arguments                                       Table
}

func (*QueueDeclare) id() ID { return classQueue<<16 | 10 }
func (m *QueueDeclare) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk answers QueueDeclare.
type QueueDeclareOk struct {
	Queue               string
	Messages, Consumers uint32
}

func (*QueueDeclareOk) id() ID { return classQueue<<16 | 11 }
func (m *QueueDeclareOk) fields(c *coder) {
	c.shortString(&m.Queue)
	c.long(&m.Messages)
	c.long(&m.Consumers)
}

// QueueBind routes from an exchange to a queue.
type QueueBind struct {
	Queue, Exchange, RoutingKey string
	NoWait                      bool
	Arguments                   Table
}

func (*QueueBind) id() ID { return classQueue<<16 | 20 }
func (m *QueueBind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueuePurge removes the messages that are not with a consumer.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) id() ID { return classQueue<<16 | 30 }
func (m *QueuePurge) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk answers QueuePurge.
type QueuePurgeOk struct{ Messages uint32 }

func (*QueuePurgeOk) id() ID            { return classQueue<<16 | 31 }
func (m *QueuePurgeOk) fields(c *coder) { c.long(&m.Messages) }

// QueueDelete deletes a queue.
type QueueDelete struct {
	Queue                     string
	IfUnused, IfEmpty, NoWait bool
}

func (*QueueDelete) id() ID { return classQueue<<16 | 40 }
func (m *QueueDelete) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk answers QueueDelete.
type QueueDeleteOk QueuePurgeOk

func (*QueueDeleteOk) id() ID            { return classQueue<<16 | 41 }
func (m *QueueDeleteOk) fields(c *coder) { (*QueuePurgeOk)(m).fields(c) }

// QueueUnbind undoes QueueBind.
type QueueUnbind struct {
	Queue, Exchange, RoutingKey string
	Arguments                   Table
}

func (*QueueUnbind) id() ID { return classQueue<<16 | 50 }
func (m *QueueUnbind) fields(c *coder) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}
