package wire

import "math"

// Composite is a described list whose fields have fixed meanings.
type Composite interface {
	// fields passes each field to c in order, and returns the type's descriptor.
	fields(c *Coder) Descriptor
}

// Optional is a number that may be absent.
type Optional struct {
	N   uint32
	Set bool
}

// Some returns a number that is there.
func Some(n uint32) Optional { return Optional{n, true} }

// Coder reads and writes composites, both from the one description that each has. Its zero value is ready, and one
// that is used again allocates nothing. It is not safe for concurrent use.
type Coder struct {
	writing bool
	b       []byte // the output, or the input that is left
	count   int    // the fields written, or those left to read
	bad     bool

	keptBytes, keptCount int // up to the last field written that is not null
}

// Append appends a composite.
func (c *Coder) Append(dst []byte, v Composite) []byte {
	const descriptorBytes = 3
	start := len(dst) + descriptorBytes
	*c = Coder{writing: true, b: startCompound(AppendDescriptor(dst, 0), list8)}
	c.keptBytes = len(c.b)
	descriptor := v.fields(c)
	dst, c.b = c.b[:c.keptBytes], nil
	dst[start-1] = byte(descriptor)
	if c.keptCount == 0 {
		return append(dst[:start], list0)
	}
	return endCompound(dst, start, c.keptCount)
}

// AppendComposite is Append on a new Coder.
func AppendComposite(dst []byte, v Composite) []byte { return new(Coder).Append(dst, v) }

// Read sets all the fields of a composite from a value, which must be of its type. They share its memory.
func (c *Coder) Read(value Value, v Composite) error {
	descriptor, list := value.Described()
	*c = Coder{bad: !list.IsList()}
	if !c.bad {
		c.count, c.b = contents(list[0], list[1:])
	}
	wanted := v.fields(c)
	c.b = nil
	if c.bad || c.count < 0 || descriptor != wanted {
		return DecodeError.Errorf("expected %v, but the value is something else, or a field is missing or of the wrong type", wanted)
	}
	return nil
}

// next returns the next field to read, which is nil if it is null or absent.
func (c *Coder) next() (v Value) {
	if c.count <= 0 {
		return nil
	}
	c.count--
	v, c.b = Next(c.b)
	if v == nil {
		c.bad = true
	}
	if v.Null() {
		return nil
	}
	return v
}

// put takes back the output with one more field.
func (c *Coder) put(b []byte) {
	c.count++
	c.b, c.keptBytes, c.keptCount = b, len(b), c.count
}

// skip passes a field that the broker neither reads nor writes.
func (c *Coder) skip() {
	if c.writing {
		c.b, c.count = append(c.b, null), c.count+1
	} else {
		c.next()
	}
}

func (c *Coder) value(p *Value) {
	switch {
	case !c.writing:
		*p = c.next()
	case *p == nil:
		c.skip()
	default:
		c.put(append(c.b, *p...))
	}
}

// flag is a boolean that is false by default.
func (c *Coder) flag(p *bool) {
	if c.writing {
		c.put(Append(c.b, *p))
		return
	}
	v := c.next()
	value, ok := v.Bool()
	*p = value
	if !ok && v != nil {
		c.bad = true
	}
}

// number reads an unsigned integer up to a limit.
func (c *Coder) number(most uint64) (n uint64, set bool) {
	v := c.next()
	n, set = v.Uint()
	if v != nil && !set || n > most {
		c.bad = true
	}
	return n, set
}

func (c *Coder) optional(p *Optional) {
	switch {
	case !c.writing:
		n, set := c.number(math.MaxUint32)
		*p = Optional{uint32(n), set}
	case p.Set:
		c.put(appendUint(c.b, p.N))
	default:
		c.skip()
	}
}

// required is a uint that must be there.
func (c *Coder) required(p *uint32) {
	o := Some(*p)
	c.optional(&o)
	*p, c.bad = o.N, c.bad || !o.Set
}

// unsigned is an integer that has a default.
func unsigned[T uint8 | uint16 | uint32 | uint64](c *Coder, p *T, fallback T) {
	if c.writing {
		c.put(Append(c.b, *p))
	} else if n, set := c.number(uint64(^T(0))); set {
		*p = T(n)
	} else {
		*p = fallback
	}
}

// text is a string or a symbol, which is null if it is empty.
func text[T string | Symbol](c *Coder, p *T) {
	switch {
	case !c.writing:
		v := c.next()
		b, ok := v.Bytes()
		*p, c.bad = T(b), c.bad || !ok && v != nil
	case *p == "":
		c.skip()
	default:
		c.put(Append(c.b, *p))
	}
}
