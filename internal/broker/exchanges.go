package broker

import (
	"cmp"
	"strconv"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/route"
)

// exchangeDef is stored, as a storedExchange, unless the exchange is transient or built in.
type exchangeDef struct {
	define.Exchange
	VHost    string
	FromFile bool
}

// storedExchange has the names of the stored format, of which two differ from the API's.
type storedExchange struct {
	Name       string     `json:"name"`
	Kind       route.Kind `json:"kind"`
	Durable    bool       `json:"durable"`
	AutoDelete bool       `json:"auto_delete,omitempty"`
	Internal   bool       `json:"internal,omitempty"`
	Delayed    bool       `json:"delayed,omitempty"`
	Alternate  string     `json:"alternate,omitempty"`
	VHost      string     `json:"vhost"`
	FromFile   bool       `json:"from_file,omitempty"`
}

func (def exchangeDef) stored() storedExchange {
	return storedExchange{
		Name: def.Name, Kind: def.Kind, Durable: !def.Transient, AutoDelete: def.AutoDelete, Internal: def.Internal,
		Delayed: def.Delayed, Alternate: def.Alternate, VHost: def.VHost, FromFile: def.FromFile,
	}
}

func (s storedExchange) def() exchangeDef {
	return exchangeDef{VHost: s.VHost, FromFile: s.FromFile, Exchange: define.Exchange{
		Name: s.Name, Kind: s.Kind, Transient: !s.Durable, AutoDelete: s.AutoDelete, Internal: s.Internal,
		Delayed: s.Delayed, Alternate: s.Alternate,
	}}
}

type exchange struct {
	table *route.Exchange[*Queue]
	def   atomic.Pointer[exchangeDef]

	// Guarded by the virtual host's lock.
	outgoing, incoming map[*binding]struct{}
}

func (e *exchange) spec() *exchangeDef { return e.def.Load() }

func (v *vhost) exchangeKey(name string) string { return strconv.Quote(v.name) + name }

// addExchange makes an exchange or, if there is one of that kind, replaces its definition.
func (v *vhost) addExchange(def exchangeDef) {
	e := v.exchange(def.Name)
	if e == nil {
		e = &exchange{
			table:    route.NewExchange[*Queue](def.Kind),
			outgoing: map[*binding]struct{}{}, incoming: map[*binding]struct{}{},
		}
	}
	v.reroute()
	e.def.Store(&def)
	v.exchanges.Store(def.Name, e)
	if def.Alternate != "" {
		v.diverting[e] = struct{}{}
	}
	v.linkAlternates()
}

func (v *vhost) saveExchange(def exchangeDef) {
	def.VHost = v.name
	v.addExchange(def)
	if !def.Transient {
		v.record(kindExchange, v.exchangeKey(def.Name), def.stored())
	}
}

// linkAlternates points each exchange at its alternate, which is named and so may come and go.
func (v *vhost) linkAlternates() {
	for e := range v.diverting {
		if alternate := v.exchange(e.spec().Alternate); alternate != nil {
			e.table.SetAlternate(alternate.table)
		} else {
			e.table.SetAlternate(nil)
		}
	}
}

func (v *vhost) removeExchange(e *exchange) {
	def := e.spec()
	if v.exchange(def.Name) != e {
		return
	}
	v.reroute()
	v.exchanges.Delete(def.Name)
	delete(v.diverting, e)
	v.linkAlternates()
	if !def.Transient {
		v.record(kindExchange, v.exchangeKey(def.Name), nil)
	}
	for b := range e.outgoing {
		v.unbind(b)
	}
	for b := range e.incoming {
		v.unbind(b)
	}
}

// DeclareExchange creates an exchange, or checks that it exists as declared.
func (c *Conn) DeclareExchange(spec define.Exchange) error {
	return c.change(func(v *vhost) error {
		if e := v.exchange(spec.Name); e != nil && c.maySeeExchange(spec.Name) == nil {
			return v.compareExchange(spec, e.spec().Exchange)
		}
		if err := cmp.Or(c.mayName(auth.Create, auth.Exchange, spec.Name), define.CheckName("exchange", spec.Name)); err != nil {
			return err
		}
		if err := c.mayFeed(auth.Send, spec.Alternate, nil); err != nil && spec.Alternate != "" {
			return err
		}
		v.saveExchange(exchangeDef{Exchange: spec})
		return nil
	})
}

func (v *vhost) compareExchange(received, current define.Exchange) error {
	kind := func(s define.Exchange) string {
		if s.Delayed {
			return "x-delayed-message (" + s.Kind.String() + ")"
		}
		return s.Kind.String()
	}
	d := differences{kind: "exchange", name: current.Name, vhost: v.name}
	d.text("type", kind(received), kind(current))
	d.flag("durable", !received.Transient, !current.Transient)
	d.flag("auto_delete", received.AutoDelete, current.AutoDelete)
	d.flag("internal", received.Internal, current.Internal)
	d.text("alternate-exchange", received.Alternate, current.Alternate)
	return d.first
}

// InspectExchange describes an exchange. It does not wait.
func (c *Conn) InspectExchange(name string) (define.Exchange, error) {
	if err := c.maySeeExchange(name); err != nil {
		return define.Exchange{}, err
	}
	if e := c.vhost.exchange(name); e != nil {
		return e.spec().Exchange, nil
	}
	return define.Exchange{}, c.vhost.errNoExchange(name)
}

// DeleteExchange deletes an exchange and its bindings. A missing one is no error.
func (c *Conn) DeleteExchange(name string, when Conditions) error {
	return c.change(func(v *vhost) error {
		e := v.exchange(name)
		_, builtIn := define.BuiltInExchanges[name]
		switch err := c.mayName(auth.Manage, auth.Exchange, name); {
		case err != nil:
			return err
		case e == nil:
		case builtIn:
			return fault.New(fault.Refused, "exchange '%s' is built in, and cannot be deleted", name)
		case e.spec().FromFile:
			return v.broker.errFromFile("exchange", name)
		case when.Unused && len(e.outgoing) > 0:
			return fault.New(fault.Mismatch, "exchange '%s' in vhost '%s' in use", name, v.name)
		default:
			v.removeExchange(e)
		}
		return nil
	})
}
