package manage

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/policy"
)

// Number reads the id of something.
func Number(kind, text string) (uint64, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil || id == 0 {
		return 0, ui.Usagef("the id of a %s is a number from 1, not %.64q", kind, text)
	}
	return id, nil
}

// byNumber runs a command whose first argument is an id.
func byNumber(kind string, run func(e *Env, id uint64) error) func(*Env) error {
	return func(e *Env) error {
		id, err := Number(kind, e.Args[0])
		if err != nil {
			return err
		}
		return run(e, id)
	}
}

// settingsOf reads arguments like max_messages=1000.
func settingsOf(args []string) (policy.Layer, error) {
	settings := policy.Layer{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, ui.Usagef("a setting is written NAME=VALUE, such as max_messages=1000, not %.64q", arg)
		}
		settings[strings.ReplaceAll(name, "-", "_")] = value
	}
	return settings, nil
}

// withSettings returns the help of a command that takes such arguments.
func withSettings(summary string) string {
	var help strings.Builder
	help.WriteString(summary + ". The settings are:")
	for _, group := range policy.Groups {
		fmt.Fprintf(&help, "\n\n%s:", group.Title)
		for _, s := range group.Settings {
			fmt.Fprintf(&help, "\n  %-24s %s", s.Name, s.Help)
		}
	}
	return help.String()
}

// pairs writes a map as NAME=VALUE words.
func pairs[M ~map[string]V, V any](m M) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		words = append(words, fmt.Sprintf("%s=%v", name, m[name]))
	}
	return strings.Join(words, " ")
}

// propertiesFlag adds a flag that takes NAME=TEXT, or NAME:=JSON for a number or a boolean.
func propertiesFlag(cmd *cobra.Command, name, usage string, into *admin.Properties) {
	cmd.Flags().Func(name, usage+": `NAME=TEXT`, or NAME:=7 for a number or a boolean; may be repeated", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if *into == nil {
			*into = admin.Properties{}
		}
		name, typed := strings.CutSuffix(name, ":")
		switch {
		case !ok || typed && !json.Valid([]byte(value)):
			return fmt.Errorf("write NAME=TEXT, NAME:=7 or NAME:=true")
		case typed:
			(*into)[name] = json.RawMessage(value)
		default:
			(*into)[name] = value
		}
		return nil
	})
}

// words returns those of some alternating words and conditions whose condition holds.
func words(pairs ...any) (list []string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1].(bool) {
			list = append(list, pairs[i].(string))
		}
	}
	return list
}

// given returns a flag's value, or nil if the flag was left out.
func given[T any](e *Env, flag string, value T) *T {
	if !e.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func source(fromFile bool) string {
	if fromFile {
		return "file"
	}
	return "store"
}

func kindOf(topic bool) string {
	if topic {
		return "topic"
	}
	return "queue"
}

func limitOf(n int64) any {
	if n < 0 {
		return "unlimited"
	}
	return n
}
