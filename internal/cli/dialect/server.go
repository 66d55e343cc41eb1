package dialect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
)

const serverKind = "hornetq-server"

// children are the kinds of resource that a server has.
var children = map[string]struct {
	*resource
	names func(*manage.Env) ([]string, error)
}{
	jmsQueue.kind: {jmsQueue, func(e *manage.Env) (names []string, err error) {
		list, err := manage.All(e, admin.ListQueues, admin.QueueListing{})
		for _, q := range list {
			names = append(names, q.Name)
		}
		return names, err
	}},
	jmsTopic.kind: {jmsTopic, func(e *manage.Env) (names []string, err error) {
		list, err := manage.All(e, admin.ListTopics, admin.Listing{})
		for _, t := range list {
			names = append(names, t.Name)
		}
		return names, err
	}},
}

func childKinds() []string { return slices.Sorted(maps.Keys(children)) }

var jmsServer = &resource{kind: serverKind, read: readServer, operations: map[string]operation{
	"read-children-types": {"", "", func(call) (any, error) { return texts(childKinds()), nil }},
	"read-children-names": {"", "child-type!", func(c call) (any, error) {
		names, err := childNames(c.Env, c.text("child-type"))
		return texts(names), err
	}},
	"read-children-resources": {"", "child-type! include-runtime recursive", func(c call) (any, error) {
		return readChildren(c, c.text("child-type"), true)
	}},
	"write-attribute":    {"", "name! value", writeServer},
	"undefine-attribute": {"", "name!", writeServer},
	"reload": {"", "", func(call) (any, error) {
		return noEffect("reload has no effect: every change is in force at once"), nil
	}},
}}

func childNames(e *manage.Env, kind string) ([]string, error) {
	if child, ok := children[kind]; ok {
		return child.names(e)
	}
	return nil, errNoKind(kind)
}

// readChildren leaves each undefined unless it is to go deep.
func readChildren(c call, kind string, deep bool) (record, error) {
	names, err := childNames(c.Env, kind)
	all := record{}
	for i := 0; i < len(names) && err == nil; i++ {
		var attributes any
		if c.name = names[i]; deep {
			attributes, err = children[kind].readResource(c)
		}
		if admin.IsNotFound(err) { // it was deleted meanwhile
			err = nil
		} else {
			all = append(all, recordOf(c.name, attributes)...)
		}
	}
	return all, err
}

func readServer(c call) (configuration, state record, err error) {
	o, err := manage.Do(c.Env, admin.GetOverview, admin.None{})
	deep, flagErr := c.flag("recursive", false)
	configuration = recordOf("persistence-enabled", o.Store != "memory")
	for _, kind := range childKinds() {
		all, childErr := readChildren(c, kind, deep)
		configuration, err = append(configuration, recordOf(kind, all)...), cmp.Or(err, childErr)
	}
	return configuration, recordOf("started", true, "active", true, "version", o.Version), cmp.Or(flagErr, err)
}

func writeServer(c call) (any, error) {
	if reason := meaningless(c.text("name")); reason != "" {
		_, err := manage.Do(c.Env, admin.WhoAmI, admin.None{})
		return reason, err
	}
	return nil, unknown("attribute", c.text("name"), slices.Sorted(maps.Keys(reasons)))
}

// reasons says why an attribute of the server has no meaning here. A name that ends in - stands for all that start so.
var reasons = map[string]string{
	"journal-type":        "Pabal has one kind of journal, which writes ahead of time into files that it syncs in groups",
	"journal-file-size":   "set journal.file_size in the configuration file",
	"journal-min-files":   "set journal.initial_files in the configuration file",
	"journal-sync-":       "a persistent send or a commit is always synced before it is confirmed",
	"journal-":            "the journal batches and compacts by itself",
	"persistence-enabled": `set store in the configuration file: "memory" keeps nothing`,
	"persist-":            "delivery counts and duplicate ids are stored, and after a crash every recovered message is flagged as redelivered",
	"id-cache-size":       `set duplicate_window with "pabal policy put"`,
	"message-expiry-":     "a message expires when its time comes, without a scan",
	"message-counter-":    `counts are always kept; see "pabal history"`,
	"statistics-enabled":  `counts are always kept; see "pabal history"`,
	"thread-pool-":        "there are no thread pools to size",
	"scheduled-thread-":   "there are no thread pools to size",
	"transaction-timeout": "an XA branch has the timeout that its transaction manager gives it",
	"wild-card-":          "wildcards always work",
	"security-":           `logins are checked as soon as there is a user; see "pabal user create"`,
	"cluster":             "a cluster is made with the flags of pabal serve",
	"backup":              "a cluster is made with the flags of pabal serve",
	"shared-store":        "brokers that are given the same database stand by for each other",
}

// meaningless goes by the longest name in reasons that an attribute starts with.
func meaningless(attribute string) noEffect {
	for _, prefix := range slices.Backward(slices.Sorted(maps.Keys(reasons))) {
		if strings.HasPrefix(attribute, prefix) {
			return noEffect(attribute + " has no effect here: " + reasons[prefix])
		}
	}
	return ""
}

const useHistory = `"pabal history QUEUE" and "pabal queue show" have the counts`

// refusals are the operations that JBoss has and Pabal has not.
var refusals = map[string]string{
	"list-message-counter-as-json": useHistory, "list-message-counter-as-html": useHistory, "reset-message-counter": useHistory,
	"list-message-counter-history-as-json": useHistory, "list-message-counter-history-as-html": useHistory,
}

// elsewhere says where to look for the kinds of resource that the path form does not have.
var elsewhere = map[string]string{
	"address-setting": `use "pabal policy put"`, "security-setting": `use "pabal role grant"`,
	"divert": "use a composite in the configuration file", "queue": "use jms-queue", "runtime-queue": "use jms-queue",
}

func errNoKind(kind string) error {
	if remedy := elsewhere[kind]; remedy != "" {
		return fmt.Errorf("the resource type %s is not supported: %s", kind, remedy)
	}
	return unknown("resource type", kind, childKinds())
}
