package dialect

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq"
)

var jmsTopic = &resource{kind: "jms-topic", read: readTopic, operations: map[string]operation{
	"add": {"Create a topic with HornetQ's defaults", "entries", func(c call) (any, error) {
		_, err := manage.Do(c.Env, admin.CreateTopic, admin.NewTopic{Aliases: c.list("entries"), Topic: define.Topic{Name: c.name, Defaults: hornetq.Defaults}})
		return nil, err
	}},
	"remove":          {"Delete it with its JNDI names and its durable subscriptions", "", removeTopic},
	"add-jndi":        {"Give it another JNDI name", "jndi-binding!", func(c call) (any, error) { return nil, addEntry(c, true) }},
	"remove-messages": {"Delete the messages that match from all its subscriptions", "filter", removeFromSubscriptions},

	"list-all-subscriptions":         {"List its subscriptions", "", listSubscriptions(true, false)},
	"list-durable-subscriptions":     {"List its durable subscriptions", "", listSubscriptions(true)},
	"list-non-durable-subscriptions": {"List its other subscriptions", "", listSubscriptions(false)},
	"list-messages-for-subscription": {"List a subscription's messages", "queue-name!", func(c call) (any, error) {
		return listMessages(c, c.text("queue-name"), false)
	}},
	"count-messages-for-subscription": {"Count a subscription's messages", "client-id! subscription-name! filter", func(c call) (any, error) {
		q, err := c.subscription()
		if err != nil {
			return nil, err
		}
		return countMessages(c, q.Name)
	}},
	"drop-durable-subscription": {"Delete a durable subscription", "client-id! subscription-name!", func(c call) (any, error) {
		q, err := c.subscription()
		return nil, drop(c, []admin.Queue{q}, err)
	}},
	"drop-all-subscriptions": {"Delete its durable subscriptions", "", func(c call) (any, error) {
		list, err := c.subscriptions(true)
		return nil, drop(c, list, err)
	}},
}}

func (c call) topic() (admin.TopicDetail, error) {
	return manage.Do(c.Env, admin.GetTopic, admin.Named{Name: c.name})
}

// only keeps the subscriptions whose durability is among some.
func only(queues []admin.Queue, durable ...bool) []admin.Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q admin.Queue) bool { return q.Subscription == nil || !slices.Contains(durable, q.Durable) })
}

func (c call) subscriptions(durable ...bool) ([]admin.Queue, error) {
	t, err := c.topic()
	return only(t.QueueList, durable...), err
}

func (c call) subscription() (admin.Queue, error) {
	list, err := c.subscriptions(true)
	var known []string
	for _, q := range list {
		if s := q.Subscription; s.ClientID == c.text("client-id") && s.Name == c.text("subscription-name") {
			return q, nil
		}
		known = append(known, q.Subscription.ClientID+"."+q.Subscription.Name)
	}
	return admin.Queue{}, cmp.Or(err, unknown("subscription", c.text("client-id")+"."+c.text("subscription-name"), known))
}

func readTopic(c call) (configuration, state record, err error) {
	t, err := c.topic()
	state = recordOf("topic-address", "jms.topic."+t.Name, "temporary", t.Temporary)
	for prefix, durable := range map[string][]bool{"": {true, false}, "durable-": {true}, "non-durable-": {false}} {
		var messages, delivering, added int64
		list := only(t.QueueList, durable...)
		for _, q := range list {
			messages, delivering, added = messages+q.Messages(), delivering+q.Unacknowledged, added+q.Enqueued
		}
		if state = append(state, recordOf(prefix+"message-count", messages, prefix+"subscription-count", len(list))...); prefix == "" {
			state = append(state, recordOf("delivering-count", int(delivering), "messages-added", added)...)
		}
	}
	return recordOf("entries", texts(t.Aliases)), state, err
}

func removeTopic(c call) (any, error) {
	t, err := c.topic()
	if err == nil {
		err = confirm(c.Env, "delete the topic %q with its durable subscriptions", t.Name)
	}
	if err == nil {
		_, err = manage.Do(c.Env, admin.DeleteTopic, admin.TopicDeletion{Name: t.Name})
	}
	return nil, removeEntries(c, t.Aliases, err)
}

func removeFromSubscriptions(c call) (any, error) {
	list, err := c.subscriptions(true, false)
	removed := 0
	for i := 0; i < len(list) && err == nil; i++ {
		var job admin.Job
		job, err = removeMessages(c, filtered(c, list[i].Name))
		removed += int(job.Messages)
	}
	return removed, err
}

func listSubscriptions(durable ...bool) func(call) (any, error) {
	return func(c call) (any, error) {
		list, err := c.subscriptions(durable...)
		return listOf(list, func(q admin.Queue) any {
			s := q.Subscription
			return recordOf("queueName", q.Name, "clientID", defined(s.ClientID), "name", defined(s.Name), "selector", defined(s.Selector),
				"durable", q.Durable, "messageCount", q.Messages(), "deliveringCount", int(q.Unacknowledged), "consumerCount", q.Consumers)
		}), err
	}
}

// drop does nothing after an error.
func drop(c call, subscriptions []admin.Queue, err error) error {
	if err == nil {
		err = confirm(c.Env, "delete %s of %q", ui.Count(len(subscriptions), "subscription"), c.name)
	}
	for _, q := range subscriptions {
		if err == nil {
			_, err = manage.RunJob(c.Env, admin.DeleteQueue, admin.QueueDeletion{Purge: admin.Purge{Name: q.Name, Patience: manage.Brief}, IfUnused: true})
		}
	}
	return err
}
