package dialect

import (
	"cmp"
	"errors"
	"fmt"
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
	"confall":      same("factory", "list"),
	"conf":         conf,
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

var kinds = map[string]string{"-q": "queue", "-t": "topic"}

var errDest = errors.New("write dest NAME, dest -m NAME [SELECTOR], dest -c -q|-t NAME [JNDI-NAME] or dest -r NAME")

func dest(j jeus) error {
	option, rest := cutWord(j.rest)
	name, more := cutWord(rest)
	switch {
	case option == "-m" && name != "":
		return j.browse(name, more)
	case option == "-c":
		return j.create(kinds[name], more)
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

var errConf = errors.New("write conf NAME, conf -c -q|-t NAME [JNDI-NAME [THREADS] [CLIENT-ID]] or conf -r NAME")

func conf(j jeus) error {
	var words []string
	for word, rest := cutWord(j.rest); word != ""; word, rest = cutWord(rest) {
		words = append(words, word)
	}
	switch {
	case len(words) == 1 && !strings.HasPrefix(words[0], "-"):
		return j.run("factory", "show", "--", words[0])
	case len(words) == 2 && words[0] == "-r":
		return j.run("factory", "delete", "--", words[1])
	case len(words) >= 3 && words[0] == "-c" && kinds[words[1]] != "":
		return j.createFactory(kinds[words[1]], words[2], words[3:])
	}
	return errConf
}

func (j jeus) createFactory(kind, name string, rest []string) error {
	if _, err := manage.Do(j.Env, admin.GetFactory, admin.Global{Name: name}); !admin.IsNotFound(err) {
		return cmp.Or(err, fmt.Errorf("the connection factory %q exists: remove it first, with conf -r", name))
	}
	args := []string{"factory", "put", "--type=" + kind}
	if len(rest) > 0 {
		args, rest = append(args, "--alias="+rest[0]), rest[1:]
	}
	if len(rest) > 0 && strings.Trim(rest[0], "0123456789") == "" {
		fmt.Fprintln(j.ErrOrStderr(), "the number of threads is not kept: clients size their own pools")
		rest = rest[1:]
	}
	if len(rest) > 1 {
		return errConf
	}
	return j.run(append(args, "--client-id="+strings.Join(rest, ""), "--", name)...)
}
