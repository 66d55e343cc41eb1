package define

import (
	"errors"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/route"
)

// Exchange routes messages by its bindings.
type Exchange struct {
	Name       string     `json:"name"`
	Kind       route.Kind `json:"type"`
	Transient  bool       `json:"transient,omitempty"`
	AutoDelete bool       `json:"auto_delete,omitempty"` // it ends when its last binding is removed
	Internal   bool       `json:"internal,omitempty"`    // clients cannot publish to it
	Delayed    bool       `json:"delayed,omitempty"`     // it routes a message only at its DeliverAt
	Alternate  string     `json:"alternate,omitempty"`   // the exchange for what it routes nowhere
}

// BuiltInExchanges are those that every virtual host has.
var BuiltInExchanges = map[string]route.Kind{
	"amq.direct": route.Direct, "amq.fanout": route.Fanout, message.TopicExchange: route.Topic,
	"amq.headers": route.Headers, "amq.match": route.Headers,
}

// Check says whether an exchange is right in itself.
func (e Exchange) Check() error { return CheckName("exchange", e.Name) }

// Binding leads from an exchange to a queue or another exchange. All of its fields together identify it.
type Binding struct {
	Exchange   string  `json:"exchange"`
	Queue      string  `json:"queue,omitempty"`
	ToExchange string  `json:"to_exchange,omitempty"`
	Key        string  `json:"key,omitempty"`
	Headers    Headers `json:"headers,omitempty"`
	AnyHeader  bool    `json:"any_header,omitempty"`
	Selector   string  `json:"selector,omitempty"`
}

// Headers is what a binding on a headers exchange asks of a message. The values are nil, bools, numbers, strings,
// bytes or times.
type Headers []message.Field

// Check says whether a binding is right in itself.
func (b Binding) Check() error {
	if (b.Queue == "") == (b.ToExchange == "") {
		return errors.New("give it either a queue or an exchange to lead to")
	}
	return checkSelector(b.Selector)
}
