package broker

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/selector"
)

// composite is a composite destination with its selectors compiled.
type composite struct {
	define.Composite
	exclusive, others []forward
}

type forward struct {
	destination message.Destination
	selector    *selector.Selector
}

func compileComposite(c define.Composite) (*composite, error) {
	compiled := &composite{Composite: c}
	for _, to := range c.To {
		filter, err := define.CompileSelector(to.Selector)
		if err != nil {
			return nil, err
		}
		list := &compiled.others
		if to.Exclusive {
			list = &compiled.exclusive
		}
		*list = append(*list, forward{destination: to.Address(), selector: filter})
	}
	return compiled, nil
}

func (c *composite) equal(other *composite) bool {
	return c.ForwardOnly == other.ForwardOnly && slices.Equal(c.To, other.To)
}

func (v *vhost) compositeTable(topic bool) *nameTable[*composite] {
	if topic {
		return &v.compositeTopics
	}
	return &v.compositeQueues
}

// composite returns the composite that a destination is, or nil. It needs no lock.
func (v *vhost) composite(d message.Destination) *composite {
	if d.Temporary {
		return nil
	}
	return v.compositeTable(d.Topic).get(d.Name)
}

// loadComposites makes the tables of composites agree with their catalog.
func (v *vhost) loadComposites() error {
	byTopic := map[bool]map[string]*composite{false: {}, true: {}}
	for _, c := range v.composites.values() {
		compiled, err := compileComposite(c)
		if err != nil {
			return err
		}
		byTopic[c.Topic][c.Name] = compiled
	}
	for topic, entries := range byTopic {
		v.compositeTable(topic).replace(entries, (*composite).equal, v.reroute)
	}
	return nil
}

func (v *vhost) compositeChanged(ch change[define.Composite]) error {
	v.reroute()
	if ch.after == nil {
		v.compositeTable(ch.before.Topic).delete(ch.before.Name)
		return nil
	}
	compiled, err := compileComposite(*ch.after)
	if err != nil {
		return err
	}
	v.compositeTable(compiled.Topic).set(compiled.Name, compiled)
	return nil
}
