package ui

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// UsageError is a command line that cannot be read.
type UsageError struct{ error }

// Usagef returns a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Group returns a command that only holds others, and refuses a word that names none of them.
func Group(name, summary string, commands ...*cobra.Command) *cobra.Command {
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

// Needs checks that a command has its first argument, which is called what, and the others that rest allows.
func Needs(what string, rest cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("name the %s", what)
		}
		return rest(cmd, args[1:])
	}
}

// NothingMore refuses any argument.
func NothingMore(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %.64q", args[0])
	}
	return nil
}

// StandardStream is the name of a file that means standard input or output.
const StandardStream = "-"

// Open opens the file that an argument names.
func Open(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == StandardStream {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

// Execute runs a command line with the context and the streams of another command. Root has to be new, because a
// command keeps the values of its flags. If the line cannot be read, the error is a UsageError.
func Execute(root, like *cobra.Command, args []string) error {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // nil would mean the process's own
	root.SetIn(like.InOrStdin())
	root.SetOut(like.OutOrStdout())
	root.SetErr(like.ErrOrStderr())
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(like.Context())
	if _, usage := err.(UsageError); usage || err != nil && !parsed { //nolint:errorlint // a wrapped one is that of a line in a script
		return Usagef("%w; see %q", err, cmd.CommandPath()+" --help")
	}
	return err
}
