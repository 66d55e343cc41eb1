package wire

// Terminus is what a source and a target have in common.
type Terminus struct {
	Address        string
	Durable        uint32
	ExpiryPolicy   Symbol
	Dynamic        bool
	NodeProperties Value
	Capabilities   Value
}

func (v *Terminus) leadingFields(c *Coder) {
	text(c, &v.Address)
	unsigned(c, &v.Durable, 0)
	text(c, &v.ExpiryPolicy)
	c.skip() // timeout
	c.flag(&v.Dynamic)
	c.value(&v.NodeProperties)
}

// Source is section 3.5.3.
type Source struct {
	Terminus
	DistributionMode                 Symbol
	Filter, DefaultOutcome, Outcomes Value
}

func (v *Source) fields(c *Coder) Descriptor {
	v.leadingFields(c)
	text(c, &v.DistributionMode)
	c.value(&v.Filter)
	c.value(&v.DefaultOutcome)
	c.value(&v.Outcomes)
	c.value(&v.Capabilities)
	return TypeSource
}

// Target is section 3.5.4.
type Target struct{ Terminus }

func (v *Target) fields(c *Coder) Descriptor {
	v.leadingFields(c)
	c.value(&v.Capabilities)
	return TypeTarget
}

// The outcomes that have no fields.
var (
	Accepted = Value{described, smallUlong, byte(TypeAccepted), list0}
	Released = Value{described, smallUlong, byte(TypeReleased), list0}
)

// Rejected is section 3.4.3.
type Rejected struct{ Error Value }

func (v *Rejected) fields(c *Coder) Descriptor {
	c.value(&v.Error)
	return TypeRejected
}

// Modified is section 3.4.5.
type Modified struct{ Failed, UndeliverableHere bool }

func (v *Modified) fields(c *Coder) Descriptor {
	c.flag(&v.Failed)
	c.flag(&v.UndeliverableHere)
	return TypeModified
}

// Coordinator is the target of a link that controls transactions (section 4.5.1).
type Coordinator struct{ Capabilities Value }

func (v *Coordinator) fields(c *Coder) Descriptor {
	c.value(&v.Capabilities)
	return TypeCoordinator
}

// Declare is section 4.5.2.
type Declare struct{ GlobalID Value }

func (v *Declare) fields(c *Coder) Descriptor {
	c.value(&v.GlobalID)
	return TypeDeclare
}

// Discharge is section 4.5.3.
type Discharge struct {
	TxID Value
	Fail bool
}

func (v *Discharge) fields(c *Coder) Descriptor {
	c.value(&v.TxID)
	c.flag(&v.Fail)
	return TypeDischarge
}

// Declared is section 4.5.5.
type Declared struct{ TxID Value }

func (v *Declared) fields(c *Coder) Descriptor {
	c.value(&v.TxID)
	return TypeDeclared
}

// TxState is section 4.5.6.
type TxState struct{ TxID, Outcome Value }

func (v *TxState) fields(c *Coder) Descriptor {
	c.value(&v.TxID)
	c.value(&v.Outcome)
	return TypeTxState
}
