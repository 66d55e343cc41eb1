// Package cli is the pabal command. Results go to standard output; the log, progress and errors go to standard
// error, and an error is one line.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/server"
)

// The exit codes of a failure.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Run runs a command line, and returns its exit code. The first SIGINT or SIGTERM asks the command to finish,
// and a second ends the process.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := group("pabal", "A message broker for the clients of RabbitMQ and ActiveMQ",
		serveCommand(), sendCommand(), receiveCommand(), benchCommand(), backupCommand(), restoreCommand(), versionCommand(),
		group("config", "Work with a configuration file", configCheckCommand()),
		group("store", "Work with a stopped broker's journal, or a database's tables", storeCheckCommand(), storeRepairCommand(), storeSchemaCommand()),
	)
	root.Version, root.SilenceErrors, root.SilenceUsage = server.Version(), true, true
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return 0
	case parsed:
		fmt.Fprintln(stderr, "pabal:", oneLine(err.Error()))
		return exitFailed
	default:
		fmt.Fprintf(stderr, "pabal: %s; see %q\n", oneLine(err.Error()), cmd.CommandPath()+" --help")
		return exitUsage
	}
}

// group returns a command that only holds others, and refuses a word that names none of them.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: summary, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q (did you mean %q?)", args[0], near[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// needs checks that a command has its first argument, which is called what, and the others that rest allows.
func needs(what string, rest cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("name the %s", what)
		}
		return rest(cmd, args[1:])
	}
}

func nothingMore(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %.64q", args[0])
	}
	return nil
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: nothingMore,
		Run: func(cmd *cobra.Command, _ []string) {
			cmd.Printf("pabal %s (%s, %s/%s)\n", server.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func oneLine(text string) string { return printable(strings.ReplaceAll(text, "\n", "; ")) }

// printable escapes what a terminal would obey instead of showing, but for line feeds and tabs.
func printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		part := text[:size]
		if unicode.IsControl(r) && r != '\n' && r != '\t' || !utf8.ValidString(part) {
			part = strings.Trim(strconv.Quote(part), `"`)
		}
		out.WriteString(part)
		text = text[size:]
	}
	return out.String()
}
