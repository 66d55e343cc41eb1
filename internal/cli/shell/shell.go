// Package shell is "pabal shell": pabal's commands and those of package dialect, at a prompt or from a script.
package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/cli/dialect"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
)

const help = `Besides pabal's commands, without the word pabal, the shell takes:

  JEUS    server, destall, dest NAME, dest -m NAME [SELECTOR], dest -c -q|-t NAME JNDI-NAME, dest -r NAME,
          clientall, client N, durableall, durable NAME [-m [SELECTOR]], pendingtxall, commit XID, rollback XID,
          confall, conf NAME, conf -c -q|-t NAME JNDI-NAME [THREADS] [CLIENT-ID], conf -r NAME
  JBoss   cd, ls, pwd, and /subsystem=messaging/hornetq-server=default/jms-queue=NAME:OPERATION(NAME=VALUE)
  help, ?, exit, quit

A line that starts with # is a comment, and one that ends with \ goes on in the next.`

var errExit = errors.New("exit")

type shell struct {
	cmd      *cobra.Command
	commands func() *cobra.Command
	session  dialect.Session
	streams  *cobra.Command // with the context of the line that runs
}

// Command returns the shell, which makes a new tree of commands for each line.
func Command(commands func() *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: "shell [FILE]", Short: "Run commands at a prompt, or from a file or standard input", Args: cobra.MaximumNArgs(1),
		Long:    "Run commands at a prompt, or from a file or standard input. A script stops at its first failure.\n\n" + help,
		Example: "  pabal shell --url broker:15672 --user ops\n  pabal shell < queues.cli",
	}
	manage.AddRemoteFlags(cmd, true)
	keepGoing := cmd.Flags().Bool("keep-going", false, "go on after a failure in a script, and fail at the end")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		remote, err := manage.Connect(cmd)
		if err == nil {
			err = manage.Export(cmd, remote.Password)
		}
		if err != nil {
			return err
		}
		s := &shell{cmd: cmd, commands: commands, streams: &cobra.Command{}}
		s.session.Run = s.runWords
		s.streams.SetOut(cmd.OutOrStdout())
		s.streams.SetErr(cmd.ErrOrStderr())
		if len(args) == 0 && ui.IsTerminal(cmd.InOrStdin()) && ui.IsTerminal(cmd.OutOrStdout()) {
			return s.prompt()
		}
		return s.script(append(args, ui.StandardStream)[0], *keepGoing)
	}
	return cmd
}

// run carries out one line.
func (s *shell) run(ctx context.Context, line string) error {
	s.streams.SetContext(ctx)
	if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
		return nil
	}
	if cmd := s.session.Command(line); cmd != nil {
		var err error
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error { // its error has its hint already
			err = run(cmd, args)
			return nil
		}
		return errors.Join(ui.Execute(cmd, s.streams, nil), err)
	}
	words, err := split(line)
	if err != nil {
		return err
	}
	if words[0] == "pabal" {
		words = words[1:]
	}
	return s.runWords(words...)
}

func (s *shell) runWords(words ...string) error {
	switch first := strings.ToLower(append(words, "help")[0]); first {
	case "exit", "quit":
		return errExit
	case "serve", "shell":
		return fmt.Errorf("%s cannot be run inside the shell", first)
	case "?", "help":
		if words = append([]string{"help"}, words[min(1, len(words)):]...); len(words) == 1 {
			defer fmt.Fprintf(s.cmd.OutOrStdout(), "\n%s\n", help)
		}
	}
	return ui.Execute(s.commands(), s.streams, words)
}

// runInterruptibly lets SIGINT end one line, and not the shell.
func (s *shell) runInterruptibly(line string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return s.run(ctx, line)
}
