package broker

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
)

// QueueSpec is a client's declaration of a queue.
type QueueSpec struct {
	Name       string // the broker makes one up if it is empty
	Durable    bool
	Exclusive  bool // it belongs to the connection, and ends with it
	AutoDelete bool // it ends when its last consumer leaves

	// Arguments is what a redeclare has to repeat: the protocol's own names, each with a canonical text.
	Arguments map[string]string
	// Settings is what those arguments mean.
	Settings policy.Layer
	// Defaults, if not nil, replaces the connection's creation defaults.
	Defaults policy.Layer
}

// QueueInfo is a queue's name and counts.
type QueueInfo struct {
	Name string
	queue.Stats
}

// DeclareQueue creates a queue, or checks that it exists as declared. One that was created by its first use, by
// the configuration or for dead letters adopts its first declaration.
func (c *Conn) DeclareQueue(spec QueueSpec) (QueueInfo, error) {
	if spec.Name == "" {
		spec.Name = generatedPrefix + rand.Text()
	}
	err := c.change(func(v *vhost) error {
		spec.Name = v.queueName(spec.Name)
		if q := v.queue(spec.Name); q != nil {
			return c.redeclare(q, spec)
		}
		def := queueDef{Name: spec.Name, Durable: spec.Durable, Defaults: c.defaultsFor(spec)}
		def.adopt(spec)
		var owner *Conn
		if spec.Exclusive {
			owner = c
		}
		if err := cmp.Or(c.mayCreate(spec.Name, owner), c.mayDivert(spec.Settings)); err != nil {
			return err
		}
		_, err := v.createQueue(def, owner)
		return err
	})
	if err != nil {
		return QueueInfo{}, err
	}
	return c.InspectQueue(spec.Name)
}

func (c *Conn) defaultsFor(spec QueueSpec) policy.Layer {
	if spec.Defaults != nil {
		return spec.Defaults
	}
	return c.options.Defaults
}

func (def *queueDef) adopt(spec QueueSpec) {
	def.Origin, def.Arguments, def.Declared = declared, spec.Arguments, spec.Settings
	def.AutoDelete, def.SaidNotDurable = spec.AutoDelete, !spec.Durable
}

func (c *Conn) redeclare(q *Queue, spec QueueSpec) error {
	v, def := c.vhost, &q.def
	if err := v.checkAccess(q.name, q, c, auth.Any); err != nil {
		return err
	}
	if spec.Exclusive != (q.owner != nil) {
		return fault.New(fault.Locked, "cannot obtain exclusive access to locked queue '%s' in vhost '%s': "+
			"the exclusive flag differs from that of the original declaration", q.name, v.name)
	}
	d := differences{kind: "queue", name: q.name, vhost: v.name}
	if def.Origin != deadLetters {
		d.flag("durable", spec.Durable, !def.SaidNotDurable)
		d.flag("auto_delete", spec.AutoDelete, def.AutoDelete)
	}
	if def.Origin == declared {
		d.arguments(spec.Arguments, def.Arguments)
	}
	if d.first != nil || def.Origin == declared {
		return d.first
	}
	if err := cmp.Or(c.mayUse(auth.Create, q.name, q), c.mayDivert(spec.Settings)); err != nil {
		if len(spec.Arguments) == 0 && !spec.AutoDelete && spec.Durable {
			return nil // it asks for nothing that the queue lacks, and leaves the adoption to one who may create it
		}
		return err
	}
	adopted := *def
	adopted.adopt(spec)
	adopted.Defaults = c.defaultsFor(spec).With(def.Defaults)
	if err := checkUnrouted(&adopted, nil); err != nil {
		return err
	}
	q.def = adopted
	q.save()
	return q.refresh()
}

// differences finds the first way in which a declaration differs from what exists, and says so as RabbitMQ does.
type differences struct {
	kind, name, vhost string
	first             error
}

func (d *differences) compare(argument, received, current string) {
	if d.first == nil && received != current {
		d.first = fault.New(fault.Mismatch, "inequivalent arg '%s' for %s '%s' in vhost '%s': received %s but current is %s",
			argument, d.kind, d.name, d.vhost, received, current)
	}
}

func (d *differences) text(argument, received, current string) {
	d.compare(argument, "'"+received+"'", "'"+current+"'")
}

func (d *differences) flag(argument string, received, current bool) {
	d.text(argument, strconv.FormatBool(received), strconv.FormatBool(current))
}

func (d *differences) arguments(received, current map[string]string) {
	show := func(arguments map[string]string, name string) string {
		if value, ok := arguments[name]; ok {
			return "'" + strings.ToValidUTF8(value, "\uFFFD") + "'"
		}
		return "none"
	}
	for _, name := range slices.Sorted(maps.Keys(received)) {
		d.compare(name, show(received, name), show(current, name))
	}
	for _, name := range slices.Sorted(maps.Keys(current)) {
		d.compare(name, show(received, name), show(current, name))
	}
}

// settledQueue returns a queue once all that has been sent to it so far is counted.
func (c *Conn) settledQueue(name string, a auth.Action) (*Queue, error) {
	c.Flush()
	name = c.vhost.queueName(name)
	q := c.vhost.queue(name)
	if err := c.vhost.checkAccess(name, q, c, a); err != nil {
		return nil, err
	}
	return q, c.broker.await(q.Arrivals())
}

// InspectQueue returns a queue's counts, which include all that this connection has sent. It counts as a use.
func (c *Conn) InspectQueue(name string) (QueueInfo, error) {
	q, err := c.settledQueue(name, auth.Any)
	if err != nil {
		return QueueInfo{}, err
	}
	q.Touch()
	return QueueInfo{Name: name, Stats: q.Stats()}, nil
}

// PurgeQueue deletes the messages of a queue that no consumer has, and returns how many there were.
func (c *Conn) PurgeQueue(name string) (int64, error) {
	q, err := c.settledQueue(name, auth.Consume|auth.Manage)
	if err != nil {
		return 0, err
	}
	var messages int64
	err = c.change(func(v *vhost) (err error) {
		messages, _, err = v.purge(q, Discard{})
		return err
	})
	return messages, cmp.Or(err, c.broker.sync())
}

// DeleteQueue deletes a queue, and returns how many ready messages it had. A missing one is no error.
func (c *Conn) DeleteQueue(name string, when Conditions) (ready int64, err error) {
	q, err := c.settledQueue(name, auth.Manage)
	if fault.CodeOf(err) == fault.NotFound {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	err = c.change(func(v *vhost) error {
		if q.def.FromFile {
			return v.broker.errFromFile("queue", name)
		}
		result, err := v.carryOutDeletion(q, deletion{Conditions: when})
		ready = result.ready
		return err
	})
	return ready, err
}
