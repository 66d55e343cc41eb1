package vhost

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/catalog"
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

func (v *VHost) compositeTable(topic bool) *nameTable[*composite] {
	if topic {
		return &v.compositeTopics
	}
	return &v.compositeQueues
}

// composite returns the composite that a destination is, or nil.
func (v *VHost) composite(d message.Destination) *composite {
	if d.Temporary {
		return nil
	}
	return v.compositeTable(d.Topic).get(d.Name)
}

// loadComposites makes the tables of composites agree with their catalog.
func (v Editor) loadComposites() error {
	byTopic := map[bool]map[string]*composite{false: {}, true: {}}
	for _, c := range v.Composites.Values() {
		compiled, err := compileComposite(c)
		if err != nil {
			return err
		}
		byTopic[c.Topic][c.Name] = compiled
	}
	for topic, entries := range byTopic {
		v.compositeTable(topic).replace(entries, (*composite).equal, v.Reroute)
	}
	return nil
}

func (v Editor) compositeChanged(ch catalog.Change[define.Composite]) error {
	v.Reroute()
	if ch.After == nil {
		v.compositeTable(ch.Before.Topic).delete(ch.Before.Name)
		return nil
	}
	compiled, err := compileComposite(*ch.After)
	if err != nil {
		return err
	}
	v.compositeTable(compiled.Topic).set(compiled.Name, compiled)
	return nil
}

// IsComposite says whether a destination forwards what is sent to it.
func (v *VHost) IsComposite(d message.Destination) bool { return v.composite(d) != nil }
