package openwire

import (
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/activemq"
	"github.com/pabal-mq/pabal/internal/protocol/openwire/wire"
)

func destinationOf(d wire.Destination) message.Destination {
	return message.Destination{
		Name:      d.Name.String(),
		Topic:     d.Kind == wire.TypeTopic || d.Kind == wire.TypeTempTopic,
		Temporary: d.Kind == wire.TypeTempQueue || d.Kind == wire.TypeTempTopic,
	}
}

func wireDestination(d message.Destination) wire.Destination {
	if d.Name == "" {
		return wire.Destination{}
	}
	return wire.Destination{Kind: kindOf(d), Name: wire.NewText(d.Name)}
}

func kindOf(d message.Destination) wire.Type {
	switch {
	case d.Topic && d.Temporary:
		return wire.TypeTempTopic
	case d.Topic:
		return wire.TypeTopic
	case d.Temporary:
		return wire.TypeTempQueue
	default:
		return wire.TypeQueue
	}
}

// members returns the destinations that d names, each once: those between its commas, or else d itself.
func members(d wire.Destination) ([]message.Destination, error) {
	whole := destinationOf(d)
	if commas := strings.Count(whole.Name, ","); commas >= activemq.MaxMembers {
		return nil, invalidDestination.errorf("a list may name %d destinations, not %d", activemq.MaxMembers, commas+1)
	}
	var list []message.Destination
	for name := range strings.SplitSeq(whole.Name, ",") {
		member := whole
		member.Name = strings.TrimSpace(name)
		if other, ok := activemq.ParseURI(member.Name); ok && name != whole.Name {
			member = other
		}
		if member.Name != "" && !slices.Contains(list, member) {
			list = append(list, member)
		}
	}
	if len(list) == 0 {
		return nil, invalidDestination.errorf("the destination has no name")
	}
	return list, nil
}
