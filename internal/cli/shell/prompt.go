package shell

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/peterh/liner"
	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/cli/dialect"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
)

// withPassword matches a line that has a URL with a password, which stays out of the history.
var withPassword = regexp.MustCompile(`\S:\S*@`)

func (s *shell) prompt() error {
	cooked, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor := liner.NewLiner()
	defer editor.Close()
	raw, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor.SetCtrlCAborts(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(s.complete)
	defer s.keepHistory(editor)()
	s.streams.SetIn(s.cmd.InOrStdin())
	for {
		line, err := s.read(editor)
		if err == nil {
			err = errors.Join(cooked.ApplyMode(), s.runInterruptibly(line), raw.ApplyMode())
		} else if !errors.Is(err, liner.ErrPromptAborted) && !errors.Is(err, io.EOF) {
			return err
		}
		switch {
		case errors.Is(err, errExit) || err == io.EOF: //nolint:errorlint // a command's wrapped one is a lost connection
			return nil
		case err != nil && !errors.Is(err, liner.ErrPromptAborted):
			s.cmd.PrintErrln(ui.OneLine(err.Error()))
		}
	}
}

func (s *shell) read(editor *liner.State) (line string, err error) {
	prompt := strings.TrimSpace("pabal "+ui.Cell(s.session.Where())) + "> "
	for more := true; more && err == nil; prompt = "> " {
		var part string
		part, err = editor.Prompt(prompt)
		line, more = continues(line, part)
	}
	if err == nil && strings.TrimSpace(line) != "" && !withPassword.MatchString(line) {
		editor.AppendHistory(line)
	}
	return line, err
}

// keepHistory reads the history, and returns a function that writes it. The shell works without one.
func (s *shell) keepHistory(editor *liner.State) (save func()) {
	home, err := os.UserHomeDir()
	path := filepath.Join(home, ".pabal_history")
	if text, missing := os.ReadFile(path); missing == nil && err == nil {
		_, _ = editor.ReadHistory(bytes.NewReader(text)) // it keeps the lines before a bad one
	}
	return func() {
		var text bytes.Buffer
		if _, _ = editor.WriteHistory(&text); err == nil {
			err = os.WriteFile(path, text.Bytes(), 0o600)
		}
		if err != nil {
			s.cmd.PrintErrln("the history was not saved:", ui.OneLine(err.Error()))
		}
	}
}

// complete is a liner.WordCompleter, whose position counts characters.
func (s *shell) complete(line string, position int) (head string, completions []string, tail string) {
	before, tail := string([]rune(line)[:position]), string([]rune(line)[position:])
	start := strings.LastIndexAny(before, " \t") + 1
	head, typed := before[:start], before[start:]
	words, err := split(head)
	switch {
	case err != nil:
	case len(words) == 0 && strings.ContainsAny(typed, "/:=") || len(words) == 1 && (words[0] == "cd" || words[0] == "ls"):
		completions = s.session.Complete(typed, func(kind string) []string { return manage.Names(&cobra.Command{}, kind, "") })
	case len(words) == 0:
		all := slices.Concat(s.offered(nil, typed), dialect.Words(), []string{"exit"})
		completions = slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(word string) bool { return !strings.HasPrefix(word, typed) })
	default:
		completions = s.offered(words, typed)
	}
	return head, completions, tail
}

// offered asks the commands, as a completion script does.
func (s *shell) offered(words []string, typed string) (completions []string) {
	var out strings.Builder
	streams := &cobra.Command{}
	streams.SetContext(context.Background())
	streams.SetOut(&out)
	streams.SetErr(io.Discard)
	if ui.Execute(s.commands(), streams, slices.Concat([]string{cobra.ShellCompNoDescRequestCmd}, words, []string{typed})) != nil {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	for _, word := range lines[:len(lines)-1] { // the last is a directive
		if strings.HasPrefix(word, typed) {
			completions = append(completions, quote(word)+" ")
		}
	}
	return completions
}
