package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
)

// Session is the spellings that only the shell has, and the current address of JBoss's path form.
type Session struct {
	// Run runs one of pabal's commands.
	Run func(args ...string) error

	at address
}

// Where returns the current address, or nothing at the root.
func (s *Session) Where() string { return strings.TrimPrefix(s.at.String(), "/") }

var jbossWords = []string{"cd", "ls", "pwd", "connect", "batch", "run-batch"}

// Words returns the first words of the lines that Command takes.
func Words() []string { return slices.Concat(jbossWords, slices.Sorted(maps.Keys(jeusCommands))) }

// Command returns a command without arguments that carries a line out, or nil if the line is in none of these
// spellings.
func (s *Session) Command(line string) *cobra.Command {
	word, rest := cutWord(line)
	var run func(*manage.Env) error
	switch translate := jeusCommands[strings.ToLower(word)]; {
	case translate != nil:
		run = func(e *manage.Env) error { return translate(jeus{e, s.Run, rest}) }
	case slices.Contains(jbossWords, word):
		run = func(e *manage.Env) error { return s.navigate(e, word, rest) }
	case strings.ContainsAny(word, "/:="):
		run = func(e *manage.Env) error { return s.operate(e, line) }
	default:
		return nil
	}
	return manage.Command(manage.InVHost, "shell", "", run)
}

// levels are the steps that lead to the server, in EAP 6's words and then in EAP 7's.
var levels = [][2]step{
	{{"subsystem", "messaging"}, {"subsystem", "messaging-activemq"}},
	{{serverKind, "default"}, {"server", "default"}},
}

// resolve returns what is below the server at an address, or else the step that leads on towards the server.
func resolve(a address) (below address, next *step, err error) {
	if len(a) > 0 && a[0].kind == "profile" { // of a domain
		a = a[1:]
	}
	for i, level := range levels {
		switch {
		case i == len(a) || i == len(a)-1 && a[i].name == "" && (a[i].kind == level[0].kind || a[i].kind == level[1].kind):
			return nil, &level[0], nil
		case !slices.Contains(level[:], a[i]):
			return nil, nil, fmt.Errorf("there is no %s: Pabal has only /subsystem=messaging/hornetq-server=default", a[:i+1])
		}
	}
	if below = a[len(levels):]; len(below) > 1 {
		return nil, nil, fmt.Errorf("there is nothing below %s", below[:1])
	}
	if len(below) == 1 && children[below[0].kind].resource == nil {
		err = errNoKind(below[0].kind)
	}
	return below, nil, err
}

func (s *Session) operate(e *manage.Env, line string) error {
	c, err := parsePath(line, s.at)
	if err != nil {
		return err
	}
	result, err := c.execute(e)
	answer := recordOf("outcome", "success")
	switch reason, ignored := result.(noEffect); {
	case err != nil:
		answer = recordOf("outcome", "failed", "failure-description", err.Error())
	case ignored:
		answer = recordOf("outcome", "ignored", "reason", string(reason))
	case result != nil || strings.HasPrefix(c.operation, "read-"):
		answer = append(answer, recordOf("result", result)...)
	}
	_, printErr := fmt.Fprintln(e.OutOrStdout(), braces(answer, ""))
	return cmp.Or(err, printErr)
}

func (c pathCommand) execute(e *manage.Env) (any, error) {
	below, next, err := resolve(c.address)
	on := call{Env: e, parameters: c.parameters}
	switch {
	case err != nil:
		return nil, err
	case c.operation == "":
		return nil, errors.New("add an operation, such as :read-resource")
	case next != nil && c.operation == "read-resource":
		return recordOf(next.kind, recordOf(next.name, nil)), nil
	case next != nil && c.operation != "reload":
		return nil, errors.New("operations start at /subsystem=messaging/hornetq-server=default")
	case len(below) == 0:
		return jmsServer.execute(c.operation, on)
	case below[0].name == "":
		return nil, fmt.Errorf("name one: %s=NAME", below[0].kind)
	}
	on.name = below[0].name
	return children[below[0].kind].execute(c.operation, on)
}

func (s *Session) navigate(e *manage.Env, verb, rest string) error {
	switch verb {
	case "pwd":
		return e.Say("%s", s.at)
	case "connect":
		if rest != "" {
			return errors.New("the shell stays with one broker: name it with --url")
		}
		_, err := manage.Do(e, admin.WhoAmI, admin.None{})
		return err
	case "batch", "run-batch":
		e.PrintErrln(verb, "has no effect: each command is carried out at once, and by itself")
		return nil
	}
	c, err := parsePath(rest, s.at)
	if err != nil || c.operation != "" {
		return cmp.Or(err, fmt.Errorf("%s takes an address, and no operation", verb))
	}
	lines, err := contents(e, c.address)
	switch {
	case err != nil:
	case verb == "cd":
		s.at = c.address
	default:
		for _, line := range lines {
			err = cmp.Or(err, e.Say("%s", line))
		}
	}
	return err
}

// contents returns what ls shows.
func contents(e *manage.Env, a address) ([]string, error) {
	below, next, err := resolve(a)
	switch {
	case err != nil:
		return nil, err
	case next != nil && len(a) > 0 && a[len(a)-1].name == "":
		return []string{next.name}, nil
	case next != nil:
		return []string{next.kind + "=" + next.name}, nil
	case len(below) == 0:
		return childKinds(), nil
	case below[0].name == "":
		names, err := childNames(e, below[0].kind)
		return plain(texts(names), ""), err
	}
	attributes, err := children[below[0].kind].attributes(call{Env: e, name: below[0].name}, true)
	return plain(attributes, ""), err
}

// Complete returns the ways in which an address, or its operation, may go on. Names returns those of QUEUE or TOPIC.
func (s *Session) Complete(typed string, names func(kind string) []string) (completions []string) {
	start := strings.LastIndexAny(typed, "/:") + 1
	c, err := parsePath(strings.TrimSuffix(typed[:start], ":"), s.at)
	below, next, wrong := resolve(c.address)
	var options []string
	switch operation := strings.HasSuffix(typed[:start], ":"); {
	case err != nil || wrong != nil:
	case next != nil && !operation:
		options = []string{next.kind + "=" + next.name}
	case len(below) == 0 && operation:
		options = slices.Collect(maps.Keys(jmsServer.all()))
	case operation:
		options = slices.Collect(maps.Keys(children[below[0].kind].all()))
	case len(below) == 0:
		for _, kind := range childKinds() {
			for _, name := range names(strings.ToUpper(strings.TrimPrefix(kind, "jms-"))) {
				options = append(options, kind+"="+strings.NewReplacer(`\`, `\\`, "/", `\/`, ":", `\:`, `"`, `\"`, "(", `\(`, ")", `\)`).Replace(name))
			}
		}
	}
	for _, option := range slices.Sorted(slices.Values(options)) {
		if strings.HasPrefix(option, typed[start:]) {
			completions = append(completions, typed[:start]+option)
		}
	}
	return completions
}
