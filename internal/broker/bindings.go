package broker

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

type tableBinding = route.Binding[*Queue]

// bindingDef is stored if both its ends are durable.
type bindingDef struct {
	VHost      string   `json:"vhost"`
	Exchange   string   `json:"exchange"`
	Queue      string   `json:"queue,omitempty"`
	ToExchange string   `json:"to_exchange,omitempty"`
	Key        string   `json:"key,omitempty"`
	AnyHeader  bool     `json:"any_header,omitempty"`
	Headers    []header `json:"headers,omitempty"`
	Selector   string   `json:"selector,omitempty"`
	FromFile   bool     `json:"from_file,omitempty"`
}

// header is a value with its type, which JSON would lose.
type header struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value,omitempty"`
}

type binding struct {
	tableBinding
	def    bindingDef
	key    string
	stored bool
	from   *exchange
	to     *exchange // nil if it leads to a queue
}

func newHeader(f message.Field) (header, error) {
	h := header{Name: f.Name, Value: fmt.Sprint(f.Value)}
	switch value := f.Value.(type) {
	case nil:
		h.Type, h.Value = "void", ""
	case bool:
		h.Type = "bool"
	case int8, int16, int32, int64:
		h.Type = "int"
	case float32:
		h.Type, h.Value = "float", fmt.Sprint(float64(value))
	case float64:
		h.Type = "float"
	case message.Time:
		h.Type = "time"
	case string:
		h.Type, h.Value = "string", strconv.Quote(value)
	case []byte:
		h.Type, h.Value = "bytes", strconv.Quote(string(value))
	default:
		return h, fault.New(fault.Invalid, "a binding cannot match the header '%s' against a list or a table: use a plain value", f.Name)
	}
	return h, nil
}

func (h header) field() (f message.Field, err error) {
	f.Name = h.Name
	switch h.Type {
	case "void":
	case "bool":
		f.Value, err = strconv.ParseBool(h.Value)
	case "int":
		f.Value, err = strconv.ParseInt(h.Value, 10, 64)
	case "float":
		f.Value, err = strconv.ParseFloat(h.Value, 64)
	case "time":
		var n int64
		n, err = strconv.ParseInt(h.Value, 10, 64)
		f.Value = message.Time(n)
	case "string":
		f.Value, err = strconv.Unquote(h.Value)
	case "bytes":
		var text string
		text, err = strconv.Unquote(h.Value)
		f.Value = []byte(text)
	default:
		err = errNewer
	}
	return f, err
}

func newBindingDef(vhost string, spec define.Binding) (bindingDef, error) {
	def := bindingDef{
		VHost: vhost, Exchange: spec.Exchange, Queue: spec.Queue, ToExchange: spec.ToExchange, Key: spec.Key,
		AnyHeader: spec.AnyHeader, Selector: spec.Selector,
	}
	if !utf8.ValidString(spec.Key) {
		return def, fault.New(fault.Invalid, "the binding key %.100q is not UTF-8", spec.Key)
	}
	for _, f := range spec.Headers {
		h, err := newHeader(f)
		if err != nil {
			return def, err
		}
		def.Headers = append(def.Headers, h)
	}
	slices.SortStableFunc(def.Headers, func(a, b header) int { return cmp.Compare(a.Name, b.Name) })
	_, err := define.CompileSelector(spec.Selector)
	return def, err
}

// key identifies a binding, whoever defined it.
func (def bindingDef) key() string {
	def.FromFile = false
	sum := sha256.Sum256(encode(def))
	return hex.EncodeToString(sum[:16])
}

// addBinding makes a binding, without storing it.
func (v *vhost) addBinding(def bindingDef) (*binding, error) {
	b := &binding{def: def, key: def.key(), from: v.exchange(def.Exchange)}
	if b.from == nil {
		return nil, v.errNoExchange(def.Exchange)
	}
	if err := b.compile(v.broker.shared.Codecs); err != nil {
		return nil, err
	}
	if def.ToExchange != "" {
		if b.to = v.exchange(def.ToExchange); b.to == nil {
			return nil, v.errNoExchange(def.ToExchange)
		}
		b.Exchange, b.stored = b.to.table, !b.to.spec().Transient
		b.to.incoming[b] = struct{}{}
	} else {
		q := v.queue(def.Queue)
		if q == nil {
			return nil, v.errNoQueue(def.Queue)
		}
		if q.bindings == nil {
			q.bindings = map[*binding]struct{}{}
		}
		b.Queue, b.stored = q, q.def.Durable
		q.bindings[b] = struct{}{}
		q.touch()
	}
	b.stored = b.stored && !b.from.spec().Transient
	b.from.outgoing[b], v.bindings[b.key] = struct{}{}, b
	v.reroute()
	b.from.table.Bind(&b.tableBinding)
	return b, nil
}

func (b *binding) compile(codecs message.Codecs) error {
	b.Key, b.Headers.Any = b.def.Key, b.def.AnyHeader
	for _, h := range b.def.Headers {
		f, err := h.field()
		if err != nil {
			return err
		}
		b.Headers.Fields = append(b.Headers.Fields, f)
	}
	filter, err := define.CompileSelector(b.def.Selector)
	if filter != nil {
		b.Filter = func(m *message.Message) bool { return filter.Matches(m, codecs) }
	}
	return err
}

// bind makes and stores a binding. If it exists, the file may take it over.
func (v *vhost) bind(def bindingDef) (err error) {
	b := v.bindings[def.key()]
	switch {
	case b == nil:
		if b, err = v.addBinding(def); err != nil {
			return err
		}
	case def.FromFile && !b.def.FromFile:
		b.def = def
	default:
		return nil
	}
	if b.stored {
		v.record(kindBinding, b.key, b.def)
	}
	return nil
}

// unbind removes a binding, and with its last one an auto-delete exchange.
func (v *vhost) unbind(b *binding) {
	if v.bindings[b.key] != b {
		return
	}
	v.reroute()
	b.from.table.Unbind(&b.tableBinding)
	delete(v.bindings, b.key)
	delete(b.from.outgoing, b)
	if b.to != nil {
		delete(b.to.incoming, b)
	} else {
		delete(b.Queue.bindings, b)
		b.Queue.touch()
	}
	if b.stored {
		v.record(kindBinding, b.key, nil)
	}
	if len(b.from.outgoing) == 0 && b.from.spec().AutoDelete {
		v.removeExchange(b.from)
	}
}

// Bind adds a binding, unless it exists.
func (c *Conn) Bind(spec define.Binding) error {
	spec.Queue = c.vhost.queueName(spec.Queue)
	def, err := newBindingDef(c.vhost.name, spec)
	if err != nil {
		return err
	}
	return c.change(func(v *vhost) error {
		if err := c.mayBind(spec); err != nil {
			return err
		}
		if spec.ToExchange == "" {
			if err := v.checkAccess(spec.Queue, v.queue(spec.Queue), c, auth.Any); err != nil {
				return err
			}
		}
		return v.bind(def)
	})
}

// Unbind removes a binding. A missing one is no error.
func (c *Conn) Unbind(spec define.Binding) error {
	spec.Queue = c.vhost.queueName(spec.Queue)
	def, err := newBindingDef(c.vhost.name, spec)
	if err != nil {
		return err
	}
	return c.change(func(v *vhost) error {
		if err := c.mayBind(spec); err != nil {
			return err
		}
		if err := v.checkAccess(spec.Queue, v.queue(spec.Queue), c, auth.Any); fault.CodeOf(err) == fault.Locked {
			return err
		}
		b := v.bindings[def.key()]
		if b != nil && b.def.FromFile {
			return v.broker.errFromFile("this binding of exchange", spec.Exchange)
		}
		if b != nil {
			v.unbind(b)
		}
		return nil
	})
}
