package dialect

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
)

// jeus is a line of jmsadmin's, after its first word.
type jeus struct {
	*manage.Env
	run  func(args ...string) error
	rest string
}

// jeusCommands translates jmsadmin's commands to Pabal's.
var jeusCommands = map[string]func(jeus) error{
	"server":       same("status"),
	"stat":         same("status"),
	"destall":      func(j jeus) error { return cmp.Or(same("queue", "list")(j), j.Say(""), j.run("topic", "list")) },
	"dest":         dest,
	"clientall":    same("connection", "list"),
	"entryall":     same("connection", "list"),
	"client":       named("connection", "show"),
	"entry":        named("connection", "show"),
	"durableall":   same("subscription", "list"),
	"durable":      durable,
	"pendingtxall": same("transaction", "list"),
	"commit":       decide("commit"),
	"rollback":     decide("rollback"),

	"restat":          refuse(`counts run from the broker's start; "history" shows rates`),
	"switchover":      refuse("a standby takes over by itself when the active broker is stopped"),
	"workmonitor":     refuse(`there are no worker pools; "queue explain" says what is stuck`),
	"storagedebug":    refuse(`see "disk", and "pabal store check"`),
	"printmemorylogs": refuse("the log is the broker's standard error"),
}

func same(command ...string) func(jeus) error {
	return func(j jeus) error { return j.run(append(command, strings.Fields(j.rest)...)...) }
}

func named(command ...string) func(jeus) error {
	return func(j jeus) error { return j.run(append(command, "--", j.rest)...) }
}

func refuse(reason string) func(jeus) error {
	return func(jeus) error { return errors.New("this command of JEUS's is not supported: " + reason) }
}

// unasked is the flag with which a script goes on, as it would in jmsadmin.
func (j jeus) unasked() string { return "--yes=" + strconv.FormatBool(!ui.IsTerminal(j.InOrStdin())) }

func decide(verb string) func(jeus) error {
	return func(j jeus) error { return named("transaction", verb, j.unasked())(j) }
}

// cutWord returns the first word, which may be in double quotes, and the rest as it is.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		word, rest, _ = strings.Cut(quoted, `"`)
	} else if word = text; strings.ContainsAny(text, " \t") {
		i := strings.IndexAny(text, " \t")
		word, rest = text[:i], text[i:]
	}
	return word, strings.TrimSpace(rest)
}

// browse takes the rest of the line for a selector, whose single quotes are its own.
func (j jeus) browse(queue, selector string) error {
	if inside, rest := cutWord(selector); strings.HasPrefix(selector, `"`) && rest == "" {
		selector = inside
	}
	return j.run("message", "list", "--selector="+selector, "--", queue)
}

var errDest = errors.New("write dest NAME, dest -m NAME [SELECTOR], dest -c -q|-t NAME [JNDI-NAME] or dest -r NAME")

func dest(j jeus) error {
	option, rest := cutWord(j.rest)
	name, more := cutWord(rest)
	switch {
	case option == "-m" && name != "":
		return j.browse(name, more)
	case option == "-c":
		return j.create(map[string]string{"-q": "queue", "-t": "topic"}[name], more)
	case option == "-r" && name != "" && more == "":
		noun, aliases, err := j.find(name)
		if err == nil {
			err = j.run(noun, "delete", j.unasked(), "--", name)
		}
		return removeEntries(call{Env: j.Env}, aliases, err)
	case option == "" || rest != "" || strings.HasPrefix(option, "-"):
		return errDest
	}
	noun, _, err := j.find(option)
	if err != nil {
		return err
	}
	return j.run(noun, "show", "--", option)
}

func (j jeus) create(noun, rest string) error {
	name, rest := cutWord(rest)
	switch alias, rest := cutWord(rest); {
	case noun == "" || name == "" || rest != "":
		return errDest
	case alias == "":
		return j.run(noun, "create", "--", name)
	default:
		return j.run(noun, "create", "--alias="+alias, "--", name)
	}
}

// find says whether a name is a queue's or else a topic's.
func (j jeus) find(name string) (noun string, aliases []string, err error) {
	q, err := manage.Do(j.Env, admin.GetQueue, admin.Named{Name: name})
	if admin.IsNotFound(err) {
		if t, missing := manage.Do(j.Env, admin.GetTopic, admin.Named{Name: name}); missing == nil || admin.AsError(missing).Nearest != "" {
			return "topic", t.Aliases, missing
		}
	}
	return "queue", q.Aliases, err
}

func durable(j jeus) error {
	name, rest := cutWord(j.rest)
	option, selector := cutWord(rest)
	switch {
	case name == "" || option != "" && option != "-m":
		return errors.New("write durable NAME, or durable NAME -m [SELECTOR]")
	case option == "":
		return j.run("subscription", "show", "--", name)
	}
	q, err := manage.Do(j.Env, admin.GetSubscription, admin.SubscriptionName{Name: name})
	if err != nil {
		return err
	}
	return j.browse(q.Name, selector)
}
