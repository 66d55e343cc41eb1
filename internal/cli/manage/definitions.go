package manage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/admin/httpapi"
	"github.com/pabal-mq/pabal/internal/cli/ui"
)

func definitionsCommands() *cobra.Command {
	return ui.Group("definitions", "Export and import all that is durable but messages",
		Command(WholeBroker, "export [FILE]", "Write all definitions as JSON, with the hashes of passwords", exportDefinitions),
		Command(WholeBroker, "import FILE", "Add and replace definitions from an export, or with - from standard input", importDefinitions))
}

func exportDefinitions(e *Env) error {
	d, err := Do(e, admin.ExportDefinitions, admin.None{})
	if err != nil {
		return err
	}
	if len(e.Args) == 0 || e.Args[0] == ui.StandardStream {
		return writeJSON(e.OutOrStdout(), d)
	}
	file, err := os.OpenFile(e.Args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and an export replaces nothing; choose another name, or redirect the output", e.Args[0])
	} else if err != nil {
		return err
	}
	return errors.Join(writeJSON(file, d), file.Close())
}

func importDefinitions(e *Env) error {
	from, err := ui.Open(e.Command, e.Args[0])
	if err != nil {
		return err
	}
	defer from.Close()
	limit := admin.ImportDefinitions.MaxBodyBytes
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), limit+1))
	if err != nil || int64(len(text)) > limit {
		return cmp.Or(err, fmt.Errorf("%s: definitions may have at most %d MiB; is this the right file?", e.Args[0], limit>>20))
	}
	var d admin.Definitions
	if err := httpapi.DecodeJSON(text, &d, true); err != nil || d.Version == 0 {
		return fmt.Errorf(`%s is not what "pabal definitions export" writes (%w); another broker's file is for "pabal import"`,
			e.Args[0], cmp.Or(err, errors.New("it has no version")))
	}
	return Show(e, admin.ImportDefinitions, d, func(e *Env, n admin.Imported) error {
		return e.Say("applied %s; kept %d that the broker's file defines", ui.Count(n.Applied, "definition"), n.Kept)
	})
}
