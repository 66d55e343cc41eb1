package message

// TopicExchange carries every topic: the topic a.b is the routing key a.b on it.
const TopicExchange = "amq.topic"

// Destination names a queue or a topic. The two may share a name.
type Destination struct {
	Name      string
	Topic     bool
	Temporary bool // it lives as long as the connection that created it
}

// Exchange returns the exchange on which the destination's name is a routing key.
func (d Destination) Exchange() string {
	if d.Topic {
		return TopicExchange
	}
	return ""
}

// String describes the destination for a log or an error.
func (d Destination) String() string {
	if d.Topic {
		return "topic '" + d.Name + "'"
	}
	return "queue '" + d.Name + "'"
}
