package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
)

// Admin is an administrator's hold on a virtual host. No destination's owner keeps it out. Its methods wait until
// what they change is durable, and are safe for concurrent use.
type Admin struct {
	Topology
	Policies *Catalog[policy.Policy]
	Aliases  *Catalog[define.Alias]
	// DefinedTopics are listed before anyone uses them. Topics work without that.
	DefinedTopics *Catalog[define.Topic]
	VirtualTopics *Catalog[define.VirtualTopic] // where the file has none, the default ones count as the file's
	Composites    *Catalog[define.Composite]

	vhost *vhost
	conn  *Conn
}

// Topology is what an administrator does just as a client would.
type Topology interface {
	DeclareQueue(QueueSpec) (QueueInfo, error)
	DeclareExchange(define.Exchange) error
	DeleteExchange(name string, when Conditions) error
	Bind(define.Binding) error
	Unbind(define.Binding) error
}

// Admin returns an administrator's hold on a virtual host, which is DefaultVHost if the name is empty.
func (b *Broker) Admin(vhost string) (*Admin, error) {
	v, err := b.existingVHost(cmp.Or(vhost, define.DefaultVHost))
	if err != nil {
		return nil, err
	}
	c := v.adminConn(ConnOptions{})
	return &Admin{
		Topology: c, Policies: v.policies, Aliases: v.aliases, DefinedTopics: v.definedTopics,
		VirtualTopics: v.virtualTopics, Composites: v.composites, vhost: v, conn: c,
	}, nil
}

// adminConn returns a connection that no list shows, and that needs no closing.
func (v *vhost) adminConn(options ConnOptions) *Conn {
	c := v.newConn(NewOutbox(), options)
	c.admin = true
	c.rights.Store(auth.Everything)
	return c
}

// exchangeWith starts an operation on a connection of its own, and waits for its answer. One that a full queue or
// store holds back is given up.
func (v *vhost) exchangeWith(ctx context.Context, start func(c *Conn, done func(error)) error) error {
	answers := make(chan error, 2)
	done := func(err error) { answers <- err }
	c := v.adminConn(ConnOptions{Blocked: func(reason string) { done(fault.New(fault.Full, "%s: make room, and try again", reason)) }})
	v.broker.shared.Workers.Go(func() { _ = c.out.Run(func() error { return nil }) })
	defer c.out.Close()
	defer c.stopSending()
	if err := start(c, done); err != nil {
		return err
	}
	c.Flush()
	select {
	case err := <-answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-v.broker.stopping:
		return errStopped
	}
}

// Publish sends a message to its exchange and routing key, and says whether it reached a queue.
func (a *Admin) Publish(ctx context.Context, m *message.Message) (routed bool, err error) {
	reached := make(chan bool, 1)
	err = a.vhost.exchangeWith(ctx, func(c *Conn, done func(error)) error {
		return c.NewProducer().Send(Send{Message: m, Done: func(r Receipt) {
			reached <- r.Routed
			done(r.Err)
		}})
	})
	return err == nil && <-reached, err
}

// Route returns the names of the queues that a message would reach now, without sending it.
func (a *Admin) Route(m *message.Message) (names []string, err error) {
	r := routing{vhost: a.vhost, router: &a.vhost.adminConn(ConnOptions{}).router, message: m}
	a.vhost.rename(m, false)
	queues, err := r.find(func() error { return r.byEnvelope(false) })
	for _, q := range queues {
		names = append(names, q.name)
	}
	slices.Sort(names)
	return names, err
}

// VHostStatus describes a virtual host.
type VHostStatus struct {
	Name     string `json:"name"`
	FromFile bool   `json:"from_file"`
}

// VHosts returns the virtual hosts, by name.
func (b *Broker) VHosts() (list []VHostStatus) {
	for _, v := range b.allVHosts() {
		d, _ := b.definedVHosts.Get(v.name)
		list = append(list, VHostStatus{Name: v.name, FromFile: d.FromFile})
	}
	slices.SortFunc(list, func(a, b VHostStatus) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// CreateVHost adds a virtual host, unless it exists.
func (b *Broker) CreateVHost(name string) error {
	if d, _ := b.definedVHosts.Get(name); d.FromFile {
		return nil
	}
	return b.definedVHosts.Put(define.VHost{Name: name})
}

// DeleteVHost closes the connections of a virtual host, and deletes it with all that it holds.
func (b *Broker) DeleteVHost(name string) error {
	b.defining.Lock()
	defer b.defining.Unlock()
	v, err := b.existingVHost(name)
	switch d, _ := b.definedVHosts.Get(name); {
	case err != nil:
		return err
	case name == define.DefaultVHost:
		return fault.New(fault.Refused, "the default virtual host cannot be deleted")
	case d.FromFile:
		return b.errFromFile(kindVHost, name)
	}
	if err := v.remove(); err != nil {
		return err
	}
	b.definedVHosts.write(name, nil)
	b.mu.Lock()
	delete(b.vhosts, name)
	b.mu.Unlock()
	return b.sync()
}

// remove takes the lock, and deletes all that the virtual host has.
func (v *vhost) remove() error {
	v.mu.Lock()
	defer v.unlock()
	for q := range v.allQueues() {
		if err := q.check(&deletion{}, queue.Stats{}); err != nil {
			return err
		}
	}
	v.stopped = true
	for c := range v.conns {
		c.End(fmt.Sprintf("the virtual host '%s' has been deleted", v.name))
	}
	for _, p := range v.peers {
		if v.forgetInterests(p, func(Interest) bool { return true }); p.link != nil {
			p.link.conn.out.Close()
		}
	}
	for q := range v.allQueues() {
		v.removeQueue(q)
	}
	for _, t := range v.allTrash() {
		v.dropTrash(t)
	}
	for e := range v.allExchanges() {
		v.removeExchange(e)
	}
	for t := range v.allTopics() {
		t.reaper.stop()
	}
	for _, c := range v.catalogs {
		c.clear()
	}
	return nil
}
