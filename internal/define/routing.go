package define

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pabal-mq/pabal/internal/message"
)

// VirtualTopic feeds the queues that are named Prefix, then the name of a topic that matches Topics, then Postfix.
type VirtualTopic struct {
	Topics        string `json:"topics" required:"false" doc:"A wildcard of topics; > if left out"`
	Prefix        string `json:"prefix" required:"false" doc:"Words, of which * stands for the consumer group; Consumer.*. if left out"`
	Postfix       string `json:"postfix" required:"false" doc:"What follows the topic in the name of a queue"`
	SelectorAware bool   `json:"selector_aware" required:"false" doc:"A queue gets a copy only if the selector of one of its consumers matches"`
}

// DefaultVirtualTopics are ActiveMQ's rule and Amazon MQ's. They apply where the file defines none.
var DefaultVirtualTopics = []VirtualTopic{
	{Topics: "VirtualTopic.>", Prefix: "Consumer.*."},
	{Topics: "VirtualTopic.>", Prefix: "VirtualTopicConsumers.*."},
}

// Complete fills in the defaults of what is empty.
func (t VirtualTopic) Complete() VirtualTopic {
	t.Topics, t.Prefix = cmp.Or(t.Topics, ">"), cmp.Or(t.Prefix, "Consumer.*.")
	return t
}

// Key identifies a virtual topic by the names of its queues, such as Consumer.*.VirtualTopic.>.
func (t VirtualTopic) Key() string {
	t = t.Complete()
	return t.Prefix + t.Topics + t.Postfix
}

// Check says whether a virtual topic is right in itself.
func (t VirtualTopic) Check() error {
	if prefix := t.Complete().Prefix; !strings.HasSuffix(prefix, ".") {
		return inField("prefix", fmt.Errorf("its prefix must end with a dot, as in %.100q", prefix+"."))
	}
	return inField("topics", CheckName("virtual topic", t.Key()))
}

// Destination is a queue or a topic.
type Destination struct {
	Name  string `json:"name"`
	Topic bool   `json:"topic" required:"false" doc:"It is a topic, not a queue"`
}

// Address returns the destination as messages are sent to it.
func (d Destination) Address() message.Destination {
	return message.Destination{Name: d.Name, Topic: d.Topic}
}

func (d Destination) check() error {
	if err := CheckName("destination", d.Name); err != nil || d.Topic {
		return err
	}
	return CheckQueueName(d.Name)
}

// Key tells a queue from the topic of the same name, as in queue://orders.
func (d Destination) Key() string {
	if d.Topic {
		return "topic://" + d.Name
	}
	return "queue://" + d.Name
}

// Composite forwards what is sent to a destination.
type Composite struct {
	Destination
	To          []Forward `json:"to"`
	ForwardOnly bool      `json:"forward_only" required:"false" doc:"The destination itself does not get the message; true if left out"`
}

// Forward is one target of a composite, for the messages that its selector matches.
type Forward struct {
	Destination
	Selector  string `json:"selector,omitempty" doc:"It gets only the messages that match"`
	Exclusive bool   `json:"exclusive,omitempty" doc:"What it matches goes to exclusive targets only"`
}

// Check says whether a composite is right in itself.
func (c Composite) Check() error {
	if len(c.To) == 0 {
		return inField("to", errors.New("give it a destination to forward to"))
	}
	for _, to := range c.To {
		if err := cmp.Or(checkSelector(to.Selector), to.check()); err != nil {
			return inField("to", err)
		}
	}
	return inField("name", c.check())
}
