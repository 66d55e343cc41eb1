package shell

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pabal-mq/pabal/internal/cli/ui"
)

const maxLineBytes = 1 << 20

// script runs a file, or standard input if its name is "-". The commands themselves get no input.
func (s *shell) script(name string, keepGoing bool) error {
	from, err := ui.Open(s.cmd, name)
	if err != nil {
		return err
	}
	defer from.Close()
	s.streams.SetIn(strings.NewReader(""))
	lines := &lineReader{Scanner: bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))}
	lines.Buffer(nil, maxLineBytes)
	failures := 0
	for line, ok := lines.next(); ok; line, ok = lines.next() {
		err := s.run(s.cmd.Context(), line)
		if errors.Is(err, errExit) {
			break
		} else if err == nil {
			continue
		}
		if err = fmt.Errorf("line %d: %s", lines.number, err.Error()); !keepGoing || s.cmd.Context().Err() != nil {
			return err
		}
		failures++
		s.cmd.PrintErrln("pabal:", ui.OneLine(err.Error()))
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: a command may have at most %d MiB; is this a script?", lines.number+1, maxLineBytes>>20)
	case err == nil && failures > 0:
		return fmt.Errorf("%s failed", ui.Count(failures, "command"))
	default:
		return err
	}
}

type lineReader struct {
	*bufio.Scanner
	number int
}

// next joins the lines that end with a backslash to those after them.
func (r *lineReader) next() (line string, ok bool) {
	for r.Scan() {
		r.number++
		part, more := continues(line, r.Text())
		if line, ok = part, true; !more || len(line) > maxLineBytes {
			break
		}
	}
	return line, ok && r.Err() == nil
}

// continues adds a part to a line, and says whether another is to come.
func continues(line, part string) (whole string, more bool) {
	whole = line + strings.TrimRight(part, " \t")
	if backslashes := len(whole) - len(strings.TrimRight(whole, `\`)); backslashes%2 == 0 || strings.HasPrefix(strings.TrimSpace(whole), "#") {
		return whole, false
	}
	return strings.TrimSuffix(whole, `\`), true
}
