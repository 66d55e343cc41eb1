package manage

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pabal-mq/pabal/internal/cli/ui"
)

var errInterrupted = errors.New("interrupted")

// AddYes adds the flag that Confirm reads.
func AddYes(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask first") }

// Confirm asks before something is destroyed, unless --yes is given. Where nobody can answer, it refuses.
func (e *Env) Confirm(format string, args ...any) error {
	action := ui.OneLine(fmt.Sprintf(format, args...))
	if yes, _ := e.Flags().GetBool("yes"); yes {
		return nil
	}
	if !ui.IsTerminal(e.InOrStdin()) {
		return fmt.Errorf("this would %s; add --yes to go ahead", action)
	}
	e.PrintErrf("This will %s. Go ahead? [y/N] ", action)
	answer, err := untilInterrupted(e.Command, func() (string, error) { return bufio.NewReader(e.InOrStdin()).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// askSecret reads a line that the terminal does not show.
func askSecret(cmd *cobra.Command, prompt, otherwise string) (string, error) {
	if !ui.IsTerminal(cmd.InOrStdin()) {
		return "", fmt.Errorf("there is no terminal at which to ask for the password; %s", otherwise)
	}
	fd := int(cmd.InOrStdin().(*os.File).Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer cmd.PrintErrln()
	cmd.PrintErr(prompt, ": ")
	secret, err := untilInterrupted(cmd, func() (string, error) {
		text, err := term.ReadPassword(fd)
		return string(text), err
	})
	return secret, errors.Join(err, term.Restore(fd, state))
}

// untilInterrupted gives up a read from the terminal at SIGINT, which does not end it.
func untilInterrupted(cmd *cobra.Command, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-cmd.Context().Done():
		return "", errInterrupted
	}
}
