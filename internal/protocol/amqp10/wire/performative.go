package wire

import "math"

// Open is section 2.7.1.
type Open struct {
	ContainerID, Hostname        string
	MaxFrameSize                 uint32
	ChannelMax                   uint16
	IdleMillis                   uint32
	Offered, Desired, Properties Value
}

func (v *Open) fields(c *Coder) Descriptor {
	text(c, &v.ContainerID)
	text(c, &v.Hostname)
	unsigned(c, &v.MaxFrameSize, math.MaxUint32)
	unsigned(c, &v.ChannelMax, math.MaxUint16)
	unsigned(c, &v.IdleMillis, 0)
	c.skip() // outgoing-locales
	c.skip() // incoming-locales
	c.value(&v.Offered)
	c.value(&v.Desired)
	c.value(&v.Properties)
	return TypeOpen
}

// Begin is section 2.7.2.
type Begin struct {
	RemoteChannel                                  Value
	NextOutgoingID, IncomingWindow, OutgoingWindow uint32
	HandleMax                                      uint32
}

func (v *Begin) fields(c *Coder) Descriptor {
	c.value(&v.RemoteChannel)
	c.required(&v.NextOutgoingID)
	c.required(&v.IncomingWindow)
	c.required(&v.OutgoingWindow)
	unsigned(c, &v.HandleMax, math.MaxUint32)
	return TypeBegin
}

// The values of SenderMode.
const (
	Unsettled = iota
	Settled
	Mixed
)

// Attach is section 2.7.3.
type Attach struct {
	Name                         Value
	Handle                       uint32
	Receiver                     bool
	SenderMode, ReceiverMode     uint8
	Source, Target               Value
	InitialDeliveryCount         Optional
	MaxMessageSize               uint64
	Offered, Desired, Properties Value
}

func (v *Attach) fields(c *Coder) Descriptor {
	c.value(&v.Name)
	c.required(&v.Handle)
	c.flag(&v.Receiver)
	unsigned(c, &v.SenderMode, Mixed)
	unsigned(c, &v.ReceiverMode, 0)
	c.value(&v.Source)
	c.value(&v.Target)
	c.skip() // unsettled: an answer without it tells a peer that no delivery can be resumed
	c.skip() // incomplete-unsettled
	c.optional(&v.InitialDeliveryCount)
	unsigned(c, &v.MaxMessageSize, 0)
	c.value(&v.Offered)
	c.value(&v.Desired)
	c.value(&v.Properties)
	return TypeAttach
}

// Flow is section 2.7.4.
type Flow struct {
	NextIncomingID                                 Optional
	IncomingWindow, NextOutgoingID, OutgoingWindow uint32
	Handle, DeliveryCount, LinkCredit              Optional
	Drain, Echo                                    bool
	Properties                                     Value
}

func (v *Flow) fields(c *Coder) Descriptor {
	c.optional(&v.NextIncomingID)
	c.required(&v.IncomingWindow)
	c.required(&v.NextOutgoingID)
	c.required(&v.OutgoingWindow)
	c.optional(&v.Handle)
	c.optional(&v.DeliveryCount)
	c.optional(&v.LinkCredit)
	c.skip() // available
	c.flag(&v.Drain)
	c.flag(&v.Echo)
	c.value(&v.Properties)
	return TypeFlow
}

// Transfer is section 2.7.5.
type Transfer struct {
	Handle          uint32
	DeliveryID      Optional
	Tag             Value
	Format          Optional
	Settled, More   bool
	State           Value
	Resume, Aborted bool
}

func (v *Transfer) fields(c *Coder) Descriptor {
	c.required(&v.Handle)
	c.optional(&v.DeliveryID)
	c.value(&v.Tag)
	c.optional(&v.Format)
	c.flag(&v.Settled)
	c.flag(&v.More)
	c.skip() // rcv-settle-mode
	c.value(&v.State)
	c.flag(&v.Resume)
	c.flag(&v.Aborted)
	return TypeTransfer
}

// Disposition is section 2.7.6.
type Disposition struct {
	Receiver bool
	First    uint32
	Last     Optional
	Settled  bool
	State    Value
}

func (v *Disposition) fields(c *Coder) Descriptor {
	c.flag(&v.Receiver)
	c.required(&v.First)
	c.optional(&v.Last)
	c.flag(&v.Settled)
	c.value(&v.State)
	return TypeDisposition
}

// Detach is section 2.7.7.
type Detach struct {
	Handle uint32
	Closed bool
	Error  Value
}

func (v *Detach) fields(c *Coder) Descriptor {
	c.required(&v.Handle)
	c.flag(&v.Closed)
	c.value(&v.Error)
	return TypeDetach
}

// End is section 2.7.8.
type End struct{ Error Value }

func (v *End) fields(c *Coder) Descriptor {
	c.value(&v.Error)
	return TypeEnd
}

// Close is section 2.7.9.
type Close struct{ Error Value }

func (v *Close) fields(c *Coder) Descriptor {
	c.value(&v.Error)
	return TypeClose
}
