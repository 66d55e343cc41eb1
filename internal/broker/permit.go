package broker

import (
	"regexp"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
)

// The checks here need no lock. Each comes before any answer that would tell whether a name exists, and takes names
// with their aliases resolved.

// generatedPrefix starts the names that the broker makes up for queues.
const generatedPrefix = "amq.gen-"

// isGenerated says whether a name is one that the broker makes up, and so is never created on first use.
func isGenerated(name string) bool {
	return strings.HasPrefix(name, generatedPrefix) || strings.HasPrefix(name, "amq.rabbitmq.reply-to")
}

// madeUp matches the names that client libraries make up for one connection's destinations.
var madeUp = regexp.MustCompile(`^(ID:|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$)`)

// isMadeUp says whether the broker or a client library has made a name up. Only under such a name is an owned destination
// free of permissions: under any other, its owner could take the place of a destination that has yet to be created, and
// get its messages.
func isMadeUp(name string) bool {
	return (isGenerated(name) || madeUp.MatchString(name)) && route.ParsePattern(name, route.Either).Literal()
}

func (c *Conn) errForbidden(a auth.Action, kind auth.Kind, name string) error {
	needs := "permission to " + a.String()
	if a == auth.Any {
		needs = "a permission"
	}
	return fault.New(fault.Forbidden, "access to %v '%s' in vhost '%s' refused for user '%s': it needs %s",
		kind, name, c.vhost.name, c.options.User, needs)
}

func (c *Conn) mayName(a auth.Action, kind auth.Kind, name string) error {
	if !c.rights.Load().Allows(a, kind, name) {
		return c.errForbidden(a, kind, name)
	}
	return nil
}

func (c *Conn) mayNames(a auth.Action, kind auth.Kind, names route.Pattern) error {
	if !c.rights.Load().AllowsAll(a, kind, names) {
		return c.errForbidden(a, kind, names.String())
	}
	return nil
}

// May fails with Forbidden unless the user may do something with a queue or a topic. Every operation checks for itself:
// this is for a protocol that refuses a producer before its first send.
func (c *Conn) May(a auth.Action, d message.Destination) error { return c.may(a, c.vhost.canonical(d)) }

func (c *Conn) may(a auth.Action, d message.Destination) error {
	if !d.Topic {
		return c.mayUse(a, d.Name, c.vhost.queue(d.Name))
	}
	err := c.mayName(a, auth.Topic, d.Name)
	if err != nil && isMadeUp(d.Name) {
		// Anyone may find a temporary one and send to it. Who says that it is temporary is held to its ownership later on.
		if t := c.vhost.topic(d.Name); t == nil && d.Temporary || t != nil && t.owner != nil && (d.Temporary || a&auth.Send != 0) {
			return nil
		}
	}
	return err
}

// mayUse takes the queue that has the name, or nil. A reply to a requester that has gone is not a forbidden one.
func (c *Conn) mayUse(a auth.Action, name string, q *Queue) error {
	if q != nil && q.isSubscription() {
		if c.maySubscribe(a, q.subscribedTo.Load()) != nil {
			return fault.New(fault.Forbidden, "access to the subscription '%s' in vhost '%s' refused for user '%s': it needs permission to %v on its topic",
				name, c.vhost.name, c.options.User, a)
		}
		return nil
	}
	err := c.mayName(a, auth.Queue, name)
	if err != nil && ((q == nil || q.owner != nil) && isMadeUp(name) || q != nil && q.owner == c && a&auth.Manage != 0) {
		return nil
	}
	return err
}

// mayCreate is for a queue that is to have an owner, or none. An administrator has named a composite's queue already.
func (c *Conn) mayCreate(name string, owner *Conn) error {
	if owner != nil && isMadeUp(name) || owner == nil && c.vhost.composite(message.Destination{Name: name}) != nil {
		return nil
	}
	return c.mayName(auth.Create, auth.Queue, name)
}

// maySubscribe refuses a wildcard unless the user may have all that it could ever match.
func (c *Conn) maySubscribe(a auth.Action, s *subscriptionDef) (err error) {
	for i := 0; i < len(s.Topics) && err == nil; i++ {
		if t := s.Topics[i]; t.literal() {
			err = c.may(a, message.Destination{Name: t.Name, Topic: true, Temporary: t.Temporary})
		} else {
			err = c.mayNames(a, auth.Topic, route.ParsePattern(t.Name, dialect(t.Hash)))
		}
	}
	return err
}

// maySeeExchange lets everyone see those that are built in.
func (c *Conn) maySeeExchange(name string) error {
	if _, builtIn := define.BuiltInExchanges[name]; builtIn {
		return nil
	}
	return c.mayName(auth.Any, auth.Exchange, name)
}

// mayTap is for the source of a binding.
func (c *Conn) mayTap(exchange, key string) error {
	if exchange == message.TopicExchange {
		return c.mayNames(auth.Consume, auth.Topic, route.ParsePattern(key, route.AMQP))
	}
	return c.mayName(auth.Consume, auth.Exchange, exchange)
}

// mayFeed is for an exchange to which the broker is to pass messages on, under one key or else under any.
func (c *Conn) mayFeed(a auth.Action, exchange string, key *string) error {
	kind := auth.Queue
	switch exchange {
	case message.TopicExchange:
		kind = auth.Topic
	case "":
	default:
		return c.mayName(a, auth.Exchange, exchange)
	}
	if key == nil {
		return c.mayNames(auth.Send, kind, auth.EveryName)
	}
	return c.may(auth.Send, message.Destination{Name: *key, Topic: kind == auth.Topic})
}

func (c *Conn) mayBind(spec define.Binding) error {
	if err := c.mayTap(spec.Exchange, spec.Key); err != nil {
		return err
	}
	if spec.ToExchange != "" {
		return c.mayFeed(auth.Send|auth.Create, spec.ToExchange, nil)
	}
	return c.may(auth.Send|auth.Create, message.Destination{Name: spec.Queue})
}

// mayDivert keeps a client from sending, by way of dead letters, where it may not send itself.
func (c *Conn) mayDivert(settings policy.Layer) error {
	for _, setting := range []string{"dead_letter_queue", "expiry_queue"} {
		if name := settings[setting]; name != "" {
			if err := c.mayName(auth.Send, auth.Queue, name); err != nil {
				return err
			}
		}
	}
	exchange, diverts := settings["dead_letter_exchange"]
	if !diverts {
		return nil
	}
	if key, fixed := settings["dead_letter_routing_key"]; fixed {
		return c.mayFeed(auth.Send, exchange, &key)
	}
	return c.mayFeed(auth.Send, exchange, nil)
}

// sees says whether an event is the user's business. All must hear of temporary destinations, to reply to them.
func (c *Conn) sees(e Event) bool {
	rights, d := c.rights.Load(), e.Destination
	switch {
	case rights.Access.Covers(auth.Monitor), e.Conn != nil && e.Conn.options.User == c.options.User:
		return true
	case e.Kind == Connections:
		return false
	case e.Kind == TemporaryDestinations && isMadeUp(d.Name):
		return true
	case d.Topic:
		return rights.AllowsAll(auth.Any, auth.Topic, route.ParsePattern(d.Name, route.Either))
	}
	return kindNamed(d.Name) == ordinaryKind && rights.AllowsAll(auth.Any, auth.Queue, route.ParsePattern(d.Name, route.Either))
}

// mayFinish lets a user at its own XA branches, and one that manages every queue at all of them.
func (c *Conn) mayFinish(br *branch) error {
	if br.user != c.options.User && !c.rights.Load().Everywhere(auth.Manage, auth.Queue) {
		return fault.New(fault.Forbidden, "the transaction is another user's: '%s' needs permission to manage every queue", c.options.User)
	}
	return nil
}
