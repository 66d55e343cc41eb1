package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/store/sqlstore"
)

func storeSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "schema [postgres|mysql|mariadb]", Short: "Print the SQL that creates the store's tables", Args: cobra.MaximumNArgs(1),
		Long: "Print the SQL that creates the store's tables, for a kind of database or for that of --store. It connects to nothing.",
	}
	sources := settingFlags(cmd, slices.DeleteFunc(storeSettings(), func(s config.Setting) bool {
		return s.Name == "data" || s.Name == "sql.unsynced_commits"
	}))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := sources().Load()
		if err != nil {
			return err
		}
		kind, _, _ := strings.Cut(append(args, c.SQL.URL)[0], "://")
		if kind == "" {
			return errors.New("name the kind of database: postgres, mysql or mariadb")
		}
		schema, err := sqlstore.Schema(kind, c.SQLOptions().Tables)
		cmd.Print(schema)
		return err
	}
	return cmd
}
