package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/spelling"
)

// resource is a kind of thing in JBoss's model.
type resource struct {
	kind       string
	operations map[string]operation
	// read returns its attributes in the order of their names: those that configure it, and its state.
	read func(call) (configuration, state record, err error)
}

// operation's parameters are separated by spaces, and ! marks those that are required.
type operation struct {
	summary, parameters string
	run                 func(call) (any, error)
}

// call is an operation on one resource. A parameter that is a list has several values.
type call struct {
	*manage.Env
	name       string
	parameters map[string][]string
}

func (c call) text(parameter string) string { return strings.Join(c.parameters[parameter], ",") }

func (c call) flag(parameter string, otherwise bool) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(cmp.Or(c.text(parameter), strconv.FormatBool(otherwise))))
	if err != nil {
		return false, fmt.Errorf("%s is true or false, not %.64q", parameter, c.text(parameter))
	}
	return value, nil
}

// list also splits a value at its commas, as the short form has it.
func (c call) list(parameter string) (items []string) {
	for item := range strings.SplitSeq(strings.Trim(c.text(parameter), "[] "), ",") {
		if item = strings.Trim(item, `" `); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// noEffect is the answer to something that has no meaning here. It is no failure, so a script goes on.
type noEffect string

func unknown(what, name string, known []string) error {
	if near := spelling.Suggest(name, known); near != "" {
		return fmt.Errorf("there is no %s %.64q here; did you mean %q?", what, name, near)
	}
	return fmt.Errorf("there is no %s %.64q here; there are: %s", what, name, cmp.Or(strings.Join(known, ", "), "none"))
}

// all returns the resource's own operations, those that every resource has, and a twin in JSON for each list.
func (r *resource) all() map[string]operation {
	all := map[string]operation{
		"read-resource":  {"Show its configuration, or with --include-runtime its state too", "include-runtime recursive", r.readResource},
		"read-attribute": {"Show one attribute", "name!", r.readAttribute},
	}
	for name, op := range r.operations {
		if all[name] = op; strings.HasPrefix(name, "list-") {
			all[name+"-as-json"] = operation{op.summary + ", as JSON", op.parameters, func(c call) (any, error) {
				list, err := op.run(c)
				return string(message.AppendJSON(nil, list)), err
			}}
		}
	}
	return all
}

func (r *resource) execute(name string, c call) (any, error) {
	all := r.all()
	op, ok := all[name]
	if reason := refusals[name]; !ok && reason != "" {
		return nil, fmt.Errorf("%s is not supported: %s", name, reason)
	} else if !ok {
		return nil, unknown("operation", name, slices.Sorted(maps.Keys(all)))
	}
	known := strings.Fields(strings.ReplaceAll(op.parameters, "!", ""))
	for given := range c.parameters {
		if !slices.Contains(known, given) {
			return nil, unknown("parameter", given, known)
		}
	}
	for parameter := range strings.FieldsSeq(op.parameters) {
		if parameter, required := strings.CutSuffix(parameter, "!"); required && c.text(parameter) == "" {
			return nil, fmt.Errorf("%s needs the parameter %s", name, parameter)
		}
	}
	return op.run(c)
}

func (r *resource) attributes(c call, runtime bool) (record, error) {
	attributes, state, err := r.read(c)
	if runtime {
		attributes = append(attributes, state...)
	}
	slices.SortFunc(attributes, func(a, b message.Field) int { return cmp.Compare(a.Name, b.Name) })
	return attributes, err
}

func (r *resource) readResource(c call) (any, error) {
	runtime, err := c.flag("include-runtime", false)
	if err != nil {
		return nil, err
	}
	return r.attributes(c, runtime)
}

func (r *resource) readAttribute(c call) (any, error) {
	attributes, err := r.attributes(c, true)
	var known []string
	for _, a := range attributes {
		if known = append(known, a.Name); a.Name == c.text("name") {
			return a.Value, err
		}
	}
	if reason := meaningless(c.text("name")); reason != "" && r.kind == serverKind {
		return reason, err
	}
	return nil, cmp.Or(err, unknown("attribute", c.text("name"), known))
}

// jmsCommand returns the short form for a kind of destination, such as "jms-queue add --queue-address=orders".
func jmsCommand(r *resource) *cobra.Command {
	what := strings.TrimPrefix(r.kind, "jms-")
	group, all := ui.Group(r.kind, "Work with a "+what+" as the JBoss CLI does"), r.all()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c := call{parameters: map[string][]string{}}
		cmd := manage.Command(manage.InVHost, name, all[name].summary, func(e *manage.Env) error {
			c.Env = e
			result, err := r.execute(name, c)
			if err != nil {
				return err
			}
			return printShort(e, result)
		})
		for parameter := range strings.FieldsSeq(strings.ReplaceAll(all[name].parameters, "!", "")) {
			cmd.Flags().Func(parameter, parameterUsage[parameter], func(value string) error {
				c.parameters[parameter] = append(c.parameters[parameter], value)
				return nil
			})
			if !strings.Contains(parameterUsage[parameter], "`") {
				cmd.Flags().Lookup(parameter).NoOptDefVal = "true"
			}
		}
		cmd.Flags().StringVar(&c.name, what+"-address", "", "the "+what+"'s `NAME`")
		cmd.MarkFlagsOneRequired(what + "-address")
		manage.AddYes(cmd)
		group.AddCommand(cmd)
	}
	return group
}

// parameterUsage names the value of each parameter that is not true or false.
var parameterUsage = map[string]string{
	"entries": "its JNDI `NAMES`, with commas", "jndi-binding": "a JNDI `NAME`", "selector": "take only what matches the `SELECTOR`",
	"durable": "it survives a restart, as every queue does that is added here", "filter": "only the messages that match the `SELECTOR`",
	"message-id": "the message's JMSMessageID, or the broker's `ID`", "other-queue-name": "the `QUEUE` to move to",
	"reject-duplicates": "must be false", "new-priority": "a `PRIORITY` from 0 to 9", "name": "the attribute's `NAME`", "value": "its new `VALUE`",
	"include-runtime": "show its counts too", "recursive": "show its children too, if it has any",
	"client-id": "the client's `ID`", "subscription-name": "the subscription's `NAME`", "queue-name": "the subscription's `QUEUE`",
}

func printShort(e *manage.Env, result any) (err error) {
	if reason, ignored := result.(noEffect); ignored {
		e.PrintErrln(ui.OneLine(string(reason)))
		result = nil
	}
	return e.Print(json.RawMessage(message.AppendJSON(nil, result)), func() error {
		if result != nil {
			for _, line := range plain(result, "") {
				err = cmp.Or(err, e.Say("%s", line))
			}
		}
		return err
	})
}
