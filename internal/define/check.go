package define

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/route"
)

var errTwice = errors.New("it is defined twice: keep one")

// Check says whether definitions are right in themselves, and fit together.
func (d Definitions) Check() error {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		err := cmp.Or(VHost{name}.Check(), cmp.Or(d[name], &VHostDefinitions{}).check())
		if err != nil && name != DefaultVHost {
			err = fmt.Errorf("virtual host %q: %w", name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checker remembers the definitions of one virtual host that it has seen.
type checker struct {
	queues        map[string]bool
	exchanges     map[string]route.Kind
	aliases       map[string][]Alias // by AliasKey
	subscriptions map[[2]string]bool
	composites    map[Destination]bool
	factories     factoryNames
}

func (d *VHostDefinitions) check() error {
	c := checker{
		queues: map[string]bool{}, exchanges: maps.Clone(BuiltInExchanges), aliases: map[string][]Alias{},
		subscriptions: map[[2]string]bool{}, composites: map[Destination]bool{}, factories: factoryNames{},
	}
	_, err := policy.Compile(d.Policies)
	return cmp.Or(
		err,
		checkEach(d.Queues, c.queue),
		checkEach(d.Topics, func(t Topic) (string, error) { return "topic", t.Check() }),
		checkEach(d.Aliases, c.alias),
		checkEach(d.Subscriptions, c.subscription),
		checkEach(d.Exchanges, c.exchange),
		checkEach(d.Bindings, c.binding),
		checkEach(d.VirtualTopics, func(t VirtualTopic) (string, error) {
			return fmt.Sprintf("virtual topic %q", t.Complete().Topics), t.Check()
		}),
		checkEach(d.Composites, c.composite),
		checkEach(d.Factories, c.factory),
	)
}

// checkEach takes a function that checks a definition, and describes it for an error.
func checkEach[T any](list []T, check func(T) (string, error)) error {
	for _, definition := range list {
		if what, err := check(definition); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	return nil
}

// once fails if a key has been seen before.
func once[K comparable](seen map[K]bool, key K) error {
	if seen[key] {
		return errTwice
	}
	seen[key] = true
	return nil
}

func (c checker) queue(q Queue) (string, error) {
	err := cmp.Or(once(c.queues, q.Name), q.Check())
	if err == nil && (q.Settings["remove_unused_after"] != "" || q.Settings["remove_idle_after"] != "") {
		err = errors.New("a queue of the file is never removed: take out remove_unused_after and remove_idle_after")
	}
	return fmt.Sprintf("queue %q", q.Name), err
}

func (c checker) subscription(s Subscription) (string, error) {
	return fmt.Sprintf("subscription %q", s.Name), cmp.Or(once(c.subscriptions, [2]string{s.ClientID, s.Name}), s.Check())
}

func (c checker) alias(a Alias) (string, error) {
	key := AliasKey(a.Name)
	err := a.CheckAmong(c.aliases[key], c.queues[a.Name])
	c.aliases[key] = append(c.aliases[key], a)
	return fmt.Sprintf("alias %q", a.Name), err
}

func (c checker) hasExchange(name string) bool {
	_, ok := c.exchanges[name]
	return ok
}

func (c checker) exchange(e Exchange) (string, error) {
	err := e.Check()
	if c.hasExchange(e.Name) {
		err = errors.New("it is built in, or defined twice")
	}
	c.exchanges[e.Name] = e.Kind
	return fmt.Sprintf("exchange %q", e.Name), err
}

func (c checker) binding(b Binding) (string, error) {
	err := b.Check()
	switch {
	case err != nil:
	case !c.hasExchange(b.Exchange):
		err = fmt.Errorf("define the exchange %q too", b.Exchange)
	case b.ToExchange != "" && !c.hasExchange(b.ToExchange):
		err = fmt.Errorf("define the exchange %q too", b.ToExchange)
	case b.Queue != "" && !c.queues[b.Queue]:
		err = fmt.Errorf("define the queue %q too", b.Queue)
	}
	return fmt.Sprintf("binding of %q to %q", b.Exchange, b.Queue+b.ToExchange), err
}

func (c checker) composite(composite Composite) (string, error) {
	return "composite " + composite.Address().String(), cmp.Or(once(c.composites, composite.Destination), composite.Check())
}

func (c checker) factory(f ConnectionFactory) (string, error) {
	what := fmt.Sprintf("connection factory %q", f.Name)
	if c.factories[AliasKey(f.Name)] == f.Name {
		return what, errTwice
	}
	return what, c.factories.add(f)
}
