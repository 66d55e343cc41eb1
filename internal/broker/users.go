package broker

import (
	"cmp"
	"fmt"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
)

func (b *Broker) makeUserCatalogs() {
	b.Logins = auth.NewGate(b.log, b.stopping)
	b.Users = register(b.catalogs, b, "", &Catalog[auth.User]{
		kind: kindUser, name: func(u auth.User) string { return u.Name },
		check: func(u auth.User) error { return cmp.Or(define.CheckName(kindUser, u.Name), b.users().CheckUser(u)) },
		changed: func(change[auth.User]) error {
			b.enforceUsers()
			return nil
		},
	})
	b.Roles = register(b.catalogs, b, "", &Catalog[auth.Role]{
		kind: kindRole, name: func(r auth.Role) string { return r.Name },
		check: func(r auth.Role) error { return cmp.Or(define.CheckName(kindRole, r.Name), r.Check()) },
		changed: func(change[auth.Role]) error {
			b.enforceUsers()
			return nil
		},
	})
}

func (b *Broker) users() auth.Definitions {
	return auth.Definitions{Users: b.Users.values(), Roles: b.Roles.values(), AllowAnyone: b.allowAnyone}
}

// ApplyUsers replaces the file's users and roles, which have been checked.
func (b *Broker) ApplyUsers(d auth.Definitions) {
	b.defining.Lock()
	defer b.defining.Unlock()
	b.Users.setFile(d.Users)
	b.Roles.setFile(d.Roles)
	b.allowAnyone = d.AllowAnyone
	b.enforceUsers()
}

// enforceUsers puts the catalogs in force, for the connections that are open too.
func (b *Broker) enforceUsers() {
	b.Logins.Use(auth.Compile(b.users()))
	for _, v := range b.allVHosts() {
		v.reviewConns()
	}
}

// reviewConns takes the lock. It ends the connections that may not stay as they are: their clients then learn what is
// refused when they come back, whereas few would notice a cancelled consumer.
func (v *vhost) reviewConns() {
	v.mu.Lock()
	defer v.unlock()
	for c := range v.conns {
		err := c.takeRights()
		if err == nil {
			err = c.checkHoldings()
		}
		if err != nil {
			v.broker.log.Info("closed a connection", "user", c.options.User, "remote", c.options.Remote, "why", err)
			c.End(err.Error())
		}
	}
	for c := range v.wildcardConsumers {
		for q := range v.allQueues() {
			c.attachIfMatching(q)
		}
	}
}

// takeRights needs the virtual host's lock, so that no change of users passes a new connection by.
func (c *Conn) takeRights() error {
	rights, err := c.broker.Logins.Directory().Rights(c.options.User, c.options.Remote, c.vhost.name)
	if err != nil {
		c.rights.Store(&auth.Rights{})
		return fault.New(fault.Forbidden, "%v", err)
	}
	c.rights.Store(rights)
	return nil
}

// checkHoldings fails if messages that the user may no longer have would go on reaching the connection.
func (c *Conn) checkHoldings() error {
	for _, q := range c.sources() {
		if err := c.mayUse(auth.Consume, q.name, q); err != nil {
			return fmt.Errorf("the permissions have changed: %w", err)
		}
		if q.owner == nil {
			continue // its bindings are not one client's
		}
		for b := range q.bindings {
			if err := c.mayTap(b.def.Exchange, b.def.Key); err != nil {
				return fmt.Errorf("the permissions have changed: %w", err)
			}
		}
	}
	return nil
}

// sources returns the queues that the connection owns, consumes or browses. It needs the virtual host's lock.
func (c *Conn) sources() (queues []*Queue) {
	for q := range c.owned {
		if q.isSubscription() || len(q.bindings) > 0 {
			queues = append(queues, q)
		}
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for s := range c.sessions {
		for consumer := range s.consumers {
			for _, f := range consumer.feeds {
				queues = append(queues, f.queue)
			}
		}
	}
	return queues
}
