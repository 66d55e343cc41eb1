package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq"
	"github.com/pabal-mq/pabal/internal/session"
)

var jmsQueue = &resource{kind: "jms-queue", read: readQueue, operations: withMessageOperations(map[string]operation{
	"add":             {"Create a queue with HornetQ's defaults", "entries selector durable", addQueue},
	"remove":          {"Delete it with its JNDI names", "", removeQueue},
	"add-jndi":        {"Give it another JNDI name", "jndi-binding!", func(c call) (any, error) { return nil, addEntry(c, false) }},
	"write-attribute": {"Change its selector", "name! value", writeQueue},
	"pause":           {"Stop its deliveries", "", pause(true)},
	"resume":          {"Let it deliver again", "", pause(false)},
	"count-messages":  {"Count its messages", "filter", func(c call) (any, error) { return countMessages(c, c.name) }},
	"list-messages":   {"List its messages", "filter", func(c call) (any, error) { return listMessages(c, c.name, false) }},
	"list-scheduled-messages": {"List its messages that are not due yet", "", func(c call) (any, error) {
		return listMessages(c, c.name, true)
	}},
	"list-consumers": {"List its consumers", "", func(c call) (any, error) {
		q, err := c.queue()
		return listOf(q.ConsumerList, consumerRecord), err
	}},
})}

func (c call) queue() (admin.QueueDetail, error) {
	return manage.Do(c.Env, admin.GetQueue, admin.Named{Name: c.name})
}

func readQueue(c call) (configuration, state record, err error) {
	q, err := c.queue()
	inForce := map[string]string{}
	for _, s := range q.InForce {
		inForce[s.Name] = "jms.queue." + strings.ReplaceAll(s.Value, "{queue}", q.Name)
	}
	return recordOf("durable", q.Durable, "entries", texts(q.Aliases), "selector", defined(q.Selector)), recordOf(
		"queue-address", "jms.queue."+q.Name, "message-count", q.Messages(), "delivering-count", int(q.Unacknowledged),
		"scheduled-count", q.Scheduled+q.Retrying, "consumer-count", q.Consumers, "messages-added", q.Enqueued,
		"paused", q.Paused, "temporary", q.Temporary,
		"dead-letter-address", defined(inForce["dead_letter_queue"]), "expiry-address", defined(inForce["expiry_queue"]),
	), err
}

func addQueue(c call) (any, error) {
	durable, err := c.flag("durable", true)
	if err == nil {
		_, err = manage.Do(c.Env, admin.CreateQueue, admin.NewQueue{
			Aliases: c.list("entries"), Defaults: hornetq.Defaults,
			Queue: define.Queue{Name: c.name, Selector: c.text("selector")},
		})
	}
	if !durable {
		c.PrintErrln("durable=false has no effect: the queue is durable, and each message's delivery mode says whether it is stored")
	}
	return nil, err
}

func removeQueue(c call) (any, error) {
	q, err := c.queue()
	if err == nil {
		err = confirm(c.Env, "delete the queue %q with %s", q.Name, ui.Count(q.Messages(), "message"))
	}
	if err == nil {
		_, err = manage.RunJob(c.Env, admin.DeleteQueue, admin.QueueDeletion{Purge: admin.Purge{Name: q.Name, Patience: manage.Brief}})
	}
	return nil, removeEntries(c, q.Aliases, err)
}

// removeEntries does nothing after an error.
func removeEntries(c call, aliases []string, err error) error {
	for _, alias := range aliases {
		if err == nil {
			_, err = manage.Do(c.Env, admin.DeleteAlias, admin.Named{Name: alias})
		}
	}
	return err
}

func addEntry(c call, topic bool) (err error) {
	alias := define.Alias{Name: c.text("jndi-binding"), Topic: topic}
	if topic {
		t, missing := c.topic()
		alias.Target, alias.Position, err = t.Name, len(t.Aliases), missing
	} else {
		q, missing := c.queue()
		alias.Target, alias.Position, err = q.Name, len(q.Aliases), missing
	}
	taken, listErr := manage.All(c.Env, admin.ListAliases, admin.Listing{Paging: admin.Paging{Match: alias.Name}})
	if i := slices.IndexFunc(taken, func(a admin.AliasStatus) bool { return a.Name == alias.Name }); i >= 0 {
		err = fmt.Errorf("the name %q stands for %q already", alias.Name, taken[i].Target)
	}
	if err = cmp.Or(err, listErr); err == nil {
		_, err = manage.Do(c.Env, admin.PutAlias, admin.Alias{Alias: alias})
	}
	return err
}

func writeQueue(c call) (any, error) {
	if c.text("name") != "selector" {
		return nil, errors.New(`of a queue's attributes only the selector can be written; see add-jndi, and "pabal queue change"`)
	}
	_, err := manage.Do(c.Env, admin.ChangeQueue, admin.QueueChange{Name: c.name, Selector: new(c.text("value"))})
	return nil, err
}

func pause(paused bool) func(call) (any, error) {
	return func(c call) (any, error) {
		_, err := manage.Do(c.Env, admin.ChangeQueue, admin.QueueChange{Name: c.name, Paused: &paused})
		return nil, err
	}
}

func consumerRecord(c session.ConsumerStatus) any {
	return recordOf("consumerID", c.Name, "connectionID", strconv.FormatUint(c.Connection, 10), "destinationName", c.Queue,
		"selector", defined(c.Selector), "deliveringCount", c.Unacknowledged)
}

// countMessages includes those that consumers have only if there is no filter, as HornetQ does.
func countMessages(c call, queue string) (int64, error) {
	if c.text("filter") == "" {
		q, err := manage.Do(c.Env, admin.GetQueue, admin.Named{Name: queue})
		return q.Messages(), err
	}
	n, err := manage.Do(c.Env, admin.CountMessages, admin.Selection{Name: queue, Selector: c.text("filter")})
	return n.Messages, err
}

func listMessages(c call, queue string, scheduled bool) ([]any, error) {
	list, _, err := manage.Browse(c.Env, admin.Browsing{Selection: admin.Selection{Name: queue, Selector: c.text("filter")}, BodyBytes: 1}, 0)
	list = slices.DeleteFunc(list, func(m admin.Message) bool { return m.NotBefore.IsZero() == scheduled })
	return listOf(list, func(m admin.Message) any {
		mode := map[bool]string{true: "PERSISTENT", false: "NON_PERSISTENT"}[m.Persistent]
		r := recordOf("messageID", int64(m.ID), "JMSMessageID", defined(m.MessageID), "JMSCorrelationID", defined(m.CorrelationID),
			"JMSType", defined(m.Type), "JMSPriority", int(m.Priority), "JMSDeliveryMode", mode,
			"JMSTimestamp", max(m.Timestamp.UnixMilli(), 0), "JMSExpiration", max(m.Expires.UnixMilli(), 0))
		for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
			r = append(r, recordOf(name, m.Properties[name])...)
		}
		return r
	}), err
}

// withMessageOperations adds two for each thing that can be done to messages: one for a filter, which answers with a
// count, and one for an id.
func withMessageOperations(operations map[string]operation) map[string]operation {
	for _, o := range []struct {
		name, verb, parameters string
		run                    func(call, admin.Batch) (admin.Job, error)
	}{
		{"remove-%s", "Delete", "", removeMessages},
		{"move-%s", "Move", "other-queue-name! reject-duplicates", moveMessages},
		{"change-%s-priority", "Change the priority of", "new-priority!", prioritize},
		{"expire-%s", "Expire", "", func(c call, b admin.Batch) (admin.Job, error) {
			if err := confirmBatch(c, &b, "let messages of %q expire"); err != nil {
				return admin.Job{}, err
			}
			return manage.RunJob(c.Env, admin.ExpireMessages, b)
		}},
		{"send-%s-to-dead-letter-address", "Dead-letter", "", func(c call, b admin.Batch) (admin.Job, error) {
			return manage.RunJob(c.Env, admin.DeadLetterMessages, b)
		}},
	} {
		operations[fmt.Sprintf(o.name, "messages")] = operation{o.verb + " the messages that match", "filter " + o.parameters, func(c call) (any, error) {
			job, err := o.run(c, filtered(c, c.name))
			return int(job.Messages), err
		}}
		operations[fmt.Sprintf(o.name, "message")] = operation{o.verb + " one message", "message-id! " + o.parameters, func(c call) (any, error) {
			job, err := o.run(c, identified(c))
			if err == nil && job.Messages == 0 {
				err = fmt.Errorf("no message with the id %.100q waits in %q", c.text("message-id"), c.name)
			}
			return true, err
		}}
	}
	return operations
}

func filtered(c call, queue string) admin.Batch {
	selector := strings.TrimSpace(c.text("filter"))
	return admin.Batch{Selection: admin.Selection{Name: queue, Selector: selector}, All: selector == "", Patience: manage.Brief}
}

func identified(c call) admin.Batch {
	b := admin.Batch{Selection: admin.Selection{Name: c.name}, Limit: 1, Patience: manage.Brief}
	if id, err := strconv.ParseUint(c.text("message-id"), 10, 64); err == nil {
		b.IDs = []uint64{id}
	} else {
		b.Selector = "JMSMessageID = '" + strings.ReplaceAll(c.text("message-id"), "'", "''") + "'"
	}
	return b
}

// confirmBatch asks about a queue's messages, and limits the batch to those that are there before the answer.
func confirmBatch(c call, b *admin.Batch, format string) error {
	n, err := manage.Do(c.Env, admin.CountMessages, admin.Selection{Name: b.Name})
	if err != nil {
		return err
	}
	b.AsOf = n.AsOf
	return confirm(c.Env, format, b.Name)
}

// removeMessages purges when it is to remove all, because that can be undone.
func removeMessages(c call, b admin.Batch) (admin.Job, error) {
	if err := confirmBatch(c, &b, "delete messages of %q"); err != nil {
		return admin.Job{}, err
	}
	if b.All {
		return manage.RunJob(c.Env, admin.PurgeQueue, admin.Purge{Name: b.Name, Patience: b.Patience})
	}
	return manage.RunJob(c.Env, admin.RemoveMessages, b)
}

func moveMessages(c call, b admin.Batch) (admin.Job, error) {
	if reject, err := c.flag("reject-duplicates", false); reject || err != nil {
		return admin.Job{}, cmp.Or(err, errors.New("reject-duplicates is not supported: a move never drops a message"))
	}
	return manage.RunJob(c.Env, admin.MoveMessages, admin.Move{Batch: b, To: c.text("other-queue-name")})
}

func prioritize(c call, b admin.Batch) (admin.Job, error) {
	priority, err := strconv.ParseUint(c.text("new-priority"), 10, 8)
	if err != nil {
		return admin.Job{}, fmt.Errorf("new-priority is a number from 0 to 9, not %.64q", c.text("new-priority"))
	}
	return manage.RunJob(c.Env, admin.Prioritize, admin.Prioritization{Batch: b, Priority: uint8(priority)})
}
