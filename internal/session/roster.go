package session

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/vhost"
)

// roster is the clients of one virtual host.
type roster struct {
	hub   *Hub
	vhost *vhost.VHost

	mu        sync.Mutex
	conns     map[*Conn]struct{}
	clientIDs map[string]*Conn
	consumers map[*Consumer]struct{}
	wildcards map[*Consumer]struct{} // those of them that also take queues which have yet to be created
	watchers  map[*watcher]struct{}
}

func newRoster(h *Hub, v *vhost.VHost) *roster {
	return &roster{
		hub: h, vhost: v, conns: map[*Conn]struct{}{}, clientIDs: map[string]*Conn{}, watchers: map[*watcher]struct{}{},
		consumers: map[*Consumer]struct{}{}, wildcards: map[*Consumer]struct{}{},
	}
}

func (r *roster) add(c *Conn) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.claim(c, c.options.ClientID); err != nil {
		return err
	}
	r.conns[c] = struct{}{}
	r.announce(Event{Kind: Connections, Conn: c})
	return nil
}

func (r *roster) claim(c *Conn, id string) error {
	if other := r.clientIDs[id]; other != nil {
		return fault.New(fault.InUse, "client id '%s' is in use by the connection from %s", id, other.options.Remote)
	}
	if id != "" && !c.options.SharesID {
		r.clientIDs[id] = c
	}
	return nil
}

func (r *roster) remove(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.watchers, func(w *watcher, _ struct{}) bool { return w.conn == c })
	delete(r.conns, c)
	if !c.options.SharesID {
		delete(r.clientIDs, c.options.ClientID)
	}
	r.announce(Event{Kind: Connections, Removed: true, Conn: c})
}

func (r *roster) allConns() []*Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.conns))
}

func (r *roster) wildcardConsumers() []*Consumer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.wildcards))
}

// SetClientID changes the connection's client id, for a protocol that names it late and does not share it. An
// empty one frees it.
func (c *Conn) SetClientID(id string) error {
	r := c.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.conns[c]; !open {
		return commit.ErrStopped
	}
	if id == c.options.ClientID {
		return nil
	}
	if err := r.claim(c, id); err != nil {
		return err
	}
	delete(r.clientIDs, c.options.ClientID)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.ClientID = id
	return nil
}

// observe follows the topology.
func (r *roster) observe(_ vhost.Editor, change vhost.Change) {
	switch q := change.Queue; {
	case change.Kind == vhost.HostDeleted:
		for _, c := range r.allConns() {
			c.End(fmt.Sprintf("the virtual host '%s' has been deleted", r.vhost.Name()))
		}
		r.hub.mu.Lock()
		defer r.hub.mu.Unlock()
		delete(r.hub.rosters, r.vhost)
	case change.Kind != vhost.Created && change.Kind != vhost.Deleted, q != nil && q.Hidden():
	default:
		r.mu.Lock()
		r.announce(destinationEvent(change.Destination, change.Owner, change.Kind == vhost.Deleted))
		r.mu.Unlock()
		if q != nil && change.Kind == vhost.Created {
			for _, c := range r.wildcardConsumers() {
				c.attachIfMatching(q)
			}
		}
	}
}

// addConsumer lists a consumer that has all its feeds.
func (r *roster) addConsumer(v vhost.Editor, c *Consumer) {
	c.session.conn.mu.Lock()
	cancelled, feeds := c.cancelled, c.feeds
	c.session.conn.mu.Unlock()
	if cancelled || c.spec.Browse {
		return
	}
	for _, f := range feeds {
		v.NoteConsumer(f.queue)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.consumers[c] = struct{}{}
	if len(c.wildcards) > 0 {
		r.wildcards[c] = struct{}{}
	}
	r.announceConsumer(v, c, 1)
}

// removeConsumer undoes addConsumer, and deletes the queues that existed only for the consumer.
func (r *roster) removeConsumer(v vhost.Editor, c *Consumer, feeds []*feed) {
	r.mu.Lock()
	_, listed := r.consumers[c]
	if listed {
		delete(r.consumers, c)
		delete(r.wildcards, c)
		r.announceConsumer(v, c, -1)
	}
	r.mu.Unlock()
	for i := 0; listed && i < len(feeds); i++ {
		q := feeds[i].queue
		v.AnnounceQueue(vhost.Updated, q)
		if def := q.Def(); def.AutoDelete && !def.FromFile && (!def.Durable || !v.Stopping()) {
			// It stays for another consumer, or for a prepared transaction.
			_, _ = v.DeleteQueue(q, vhost.Deletion{Conditions: vhost.Conditions{Unused: true}})
		}
	}
}

func (r *roster) announceConsumer(v vhost.Editor, c *Consumer, change int) {
	for _, d := range c.spec.From {
		r.announce(consumerEvent(c, d, v.CountConsumers(d, change), change < 0))
	}
}
