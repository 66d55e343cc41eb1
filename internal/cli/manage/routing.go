package manage

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/define"
)

func virtualTopicCommands() *cobra.Command {
	columns := Columns[admin.VirtualTopicStatus]{"NAME TOPICS PREFIX POSTFIX FLAGS", func(t admin.VirtualTopicStatus) []any {
		flags := words("selector-aware", t.SelectorAware, "built-in", t.BuiltIn, "file", t.FromFile)
		return []any{t.Name, t.Topics, t.Prefix, t.Postfix, flags}
	}}
	return kindGroup(define.VirtualTopics.Kind, "List and change virtual topics", putVirtualTopic(),
		List("List virtual topics", admin.ListVirtualTopics, new(admin.Listing), columns),
		Command(InVHost, "delete VIRTUAL-TOPIC", "Delete a virtual topic, by its name in the list; its queues stay", func(e *Env) error {
			return Change(e, admin.DeleteVirtualTopic, admin.Named{Name: e.Args[0]}, "deleted the virtual topic %q", e.Args[0])
		}),
	)
}

func putVirtualTopic() *cobra.Command {
	var t admin.VirtualTopic
	cmd := Command(InVHost, "put TOPICS", "Create or replace a virtual topic for a wildcard of topics", func(e *Env) error {
		t.Topics = e.Args[0]
		return Change(e, admin.PutVirtualTopic, t, "the virtual topic %q is in force", t.Key())
	})
	cmd.Aliases, cmd.Example = []string{"create", "set"}, "  pabal virtual-topic put 'Events.>' --prefix 'Group.*.'"
	flags := cmd.Flags()
	flags.StringVar(&t.Prefix, "prefix", t.Complete().Prefix, "the `WORDS` before the topic in a queue's name; * is the consumer group")
	flags.StringVar(&t.Postfix, "postfix", "", "the `TEXT` after the topic in a queue's name")
	flags.BoolVar(&t.SelectorAware, "selector-aware", false, "a queue gets a copy only if the selector of one of its consumers matches")
	return cmd
}

func compositeCommands() *cobra.Command {
	var r admin.CompositeName
	remove := Command(InVHost, "delete COMPOSITE", "Stop forwarding; the queues and their messages stay", func(e *Env) error {
		r.Name = e.Args[0]
		return Change(e, admin.DeleteComposite, r, "deleted the composite %s %q", kindOf(r.Topic), r.Name)
	})
	remove.Flags().BoolVar(&r.Topic, "topic", false, "it is a topic")
	columns := Columns[admin.CompositeStatus]{"NAME KIND FORWARD-ONLY TO FROM", func(c admin.CompositeStatus) []any {
		return append(compositeRow(c.Composite), source(c.FromFile))
	}}
	return kindGroup(define.Composites.Kind, "List and change composite destinations", putComposite(), remove,
		List("List composite destinations", admin.ListComposites, new(admin.Listing), columns))
}

func compositeRow(c define.Composite) []any {
	var targets []string
	for _, to := range c.To {
		target := kindOf(to.Topic) + ":" + to.Name
		if to.Selector != "" {
			target += " (" + to.Selector + ")"
		}
		if to.Exclusive {
			target += " exclusive"
		}
		targets = append(targets, target)
	}
	return []any{c.Name, kindOf(c.Topic), c.ForwardOnly, targets}
}

func putComposite() *cobra.Command {
	var c admin.Composite
	cmd := Command(InVHost, "put COMPOSITE", "Forward what is sent to a queue or a topic", func(e *Env) error {
		c.Name = e.Args[0]
		return Change(e, admin.PutComposite, c, "the composite %s %q is in force", kindOf(c.Topic), c.Name)
	})
	cmd.Aliases = []string{"create", "set"}
	cmd.Example = `  pabal composite put orders.in --to-queue orders.eu --selector "region = 'EU'" --to-topic orders.seen`
	flags := cmd.Flags()
	flags.BoolVar(&c.Topic, "topic", false, "it is a topic")
	flags.BoolVar(&c.ForwardOnly, "forward-only", true, "with =false, the destination itself gets each message too")
	addTargetFlags(cmd, &c.To)
	return cmd
}

// addTargetFlags adds the flags that list a composite's targets. Their order counts.
func addTargetFlags(cmd *cobra.Command, targets *[]define.Forward) {
	add := func(topic bool) func(string) error {
		return func(name string) error {
			*targets = append(*targets, define.Forward{Destination: define.Destination{Name: name, Topic: topic}})
			return nil
		}
	}
	amendLast := func(amend func(to *define.Forward, text string) error) func(string) error {
		return func(text string) error {
			if len(*targets) == 0 {
				return errors.New("put it after the --to-queue or --to-topic that it is for")
			}
			return amend(&(*targets)[len(*targets)-1], text)
		}
	}
	flags := cmd.Flags()
	flags.Func("to-queue", "forward to `QUEUE`; may be repeated", add(false))
	flags.Func("to-topic", "forward to `TOPIC`; may be repeated", add(true))
	flags.Func("selector", "the target before it gets only the messages that match the JMS `SELECTOR`",
		amendLast(func(to *define.Forward, text string) error {
			if to.Selector != "" {
				return errors.New("a target has one selector: join the conditions with AND")
			}
			to.Selector = strings.TrimSpace(text)
			return nil
		}))
	flags.BoolFunc("exclusive", "what the target before it matches goes to exclusive targets only",
		amendLast(func(to *define.Forward, text string) (err error) {
			to.Exclusive, err = strconv.ParseBool(text)
			return err
		}))
	cmd.MarkFlagsOneRequired("to-queue", "to-topic")
}

func ruleCommands() *cobra.Command {
	virtual := Columns[define.VirtualTopic]{"VIRTUAL-TOPICS PREFIX POSTFIX SELECTOR-AWARE", func(t define.VirtualTopic) []any {
		return []any{t.Topics, t.Prefix, t.Postfix, t.SelectorAware}
	}}
	composites := Columns[define.Composite]{"COMPOSITE KIND FORWARD-ONLY TO", compositeRow}
	return ui.Group("rule", "List virtual topics and composite destinations together",
		Command(InVHost, "list", "List virtual topics and composite destinations", func(e *Env) error {
			return Show(e, admin.GetRules, admin.InVHost{}, func(e *Env, rules admin.Rules) error {
				return cmp.Or(virtual.Print(e, rules.VirtualTopics), composites.Section(e, rules.Composites))
			})
		}))
}
