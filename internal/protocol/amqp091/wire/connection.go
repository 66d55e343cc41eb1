package wire

// ConnectionStart opens the handshake.
type ConnectionStart struct {
	Major, Minor        uint8
	Properties          Table
	Mechanisms, Locales []byte
}

func (*ConnectionStart) id() ID { return classConnection<<16 | 10 }
func (m *ConnectionStart) fields(c *coder) {
	c.octet(&m.Major)
	c.octet(&m.Minor)
	c.table(&m.Properties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk carries the client's credentials.
type ConnectionStartOk struct {
	Properties Table
	Mechanism  string
	Response   []byte
	Locale     string
}

func (*ConnectionStartOk) id() ID { return classConnection<<16 | 11 }
func (m *ConnectionStartOk) fields(c *coder) {
	c.table(&m.Properties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionTune proposes limits; Heartbeat is in seconds.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) id() ID { return classConnection<<16 | 30 }
func (m *ConnectionTune) fields(c *coder) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk fixes the limits.
type ConnectionTuneOk ConnectionTune

func (*ConnectionTuneOk) id() ID            { return classConnection<<16 | 31 }
func (m *ConnectionTuneOk) fields(c *coder) { (*ConnectionTune)(m).fields(c) }

// ConnectionOpen chooses a virtual host.
type ConnectionOpen struct{ VirtualHost string }

func (*ConnectionOpen) id() ID { return classConnection<<16 | 40 }
func (m *ConnectionOpen) fields(c *coder) {
	c.shortString(&m.VirtualHost)
	c.shortString(new(string))
	c.bits()
}

// ConnectionOpenOk ends the handshake.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) id() ID          { return classConnection<<16 | 41 }
func (*ConnectionOpenOk) fields(c *coder) { c.shortString(new(string)) }

// ConnectionClose ends a connection; Cause is the method that failed, if one did.
type ConnectionClose struct {
	Code  Code
	Text  string
	Cause ID
}

func (*ConnectionClose) id() ID { return classConnection<<16 | 50 }
func (m *ConnectionClose) fields(c *coder) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.long((*uint32)(&m.Cause))
}

// ConnectionBlocked says that publishes are held back.
type ConnectionBlocked struct{ Reason string }

func (*ConnectionBlocked) id() ID            { return classConnection<<16 | 60 }
func (m *ConnectionBlocked) fields(c *coder) { c.shortString(&m.Reason) }

// ConnectionUpdateSecret renews a token.
type ConnectionUpdateSecret struct {
	Secret []byte
	Reason string
}

func (*ConnectionUpdateSecret) id() ID { return classConnection<<16 | 70 }
func (m *ConnectionUpdateSecret) fields(c *coder) {
	c.longString(&m.Secret)
	c.shortString(&m.Reason)
}

// ChannelOpen opens a channel.
type ChannelOpen struct{}

func (*ChannelOpen) id() ID          { return classChannel<<16 | 10 }
func (*ChannelOpen) fields(c *coder) { c.shortString(new(string)) }

// ChannelOpenOk answers ChannelOpen.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) id() ID          { return classChannel<<16 | 11 }
func (*ChannelOpenOk) fields(c *coder) { c.longString(new([]byte)) }

// ChannelFlow pauses or resumes deliveries.
type ChannelFlow struct{ Active bool }

func (*ChannelFlow) id() ID            { return classChannel<<16 | 20 }
func (m *ChannelFlow) fields(c *coder) { c.bits(&m.Active) }

// ChannelFlowOk answers ChannelFlow.
type ChannelFlowOk ChannelFlow

func (*ChannelFlowOk) id() ID            { return classChannel<<16 | 21 }
func (m *ChannelFlowOk) fields(c *coder) { (*ChannelFlow)(m).fields(c) }

// ChannelClose ends a channel.
type ChannelClose ConnectionClose

func (*ChannelClose) id() ID            { return classChannel<<16 | 40 }
func (m *ChannelClose) fields(c *coder) { (*ConnectionClose)(m).fields(c) }

// AccessRequest is left from AMQP 0-8, and is still sent by some clients.
type AccessRequest struct{}

func (*AccessRequest) id() ID { return classAccess<<16 | 10 }
func (*AccessRequest) fields(c *coder) {
	c.shortString(new(string))
	c.bits()
}

// AccessRequestOk answers AccessRequest.
type AccessRequestOk struct{ Ticket uint16 }

func (*AccessRequestOk) id() ID            { return classAccess<<16 | 11 }
func (m *AccessRequestOk) fields(c *coder) { c.short(&m.Ticket) }
