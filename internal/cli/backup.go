package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/manage"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/server"
	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/backup"
	"github.com/pabal-mq/pabal/internal/store/disk"
)

// storeSettings returns the settings that say where a store is, and whether it may be opened.
func storeSettings() []config.Setting {
	return slices.DeleteFunc(slices.Clone(config.Settings), func(s config.Setting) bool {
		return !slices.Contains([]string{"data", "store", "name", "sql.unsynced_commits"}, s.Name) && !strings.HasSuffix(s.Name, "_table")
	})
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup [FILE]", Short: "Write a consistent copy of a broker's store", Args: cobra.MaximumNArgs(1),
		Long: "Write a consistent copy of a running broker's store to a new FILE, or to standard output.\n" +
			"With --stopped, or a flag that says where a store is, read the store of a stopped broker instead.",
		Example: "  pabal backup monday.pabal\n  pabal backup --url 127.0.0.1:15672 | gzip > monday.pabal.gz\n" +
			"  pabal backup --data /var/lib/pabal last.pabal",
	}
	sources := settingFlags(cmd, storeSettings())
	manage.AddRemoteFlags(cmd, false)
	stopped := cmd.Flags().Bool("stopped", false, "read the store that serve would use")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		offline := *stopped || len(sources().Flags) > 0 || cmd.Flags().Changed("config")
		if offline && cmd.Flags().Changed("url") {
			return errors.New("give --url for a running broker, or say where the store of a stopped one is, but not both")
		}
		return create(cmd, append(args, ui.StandardStream)[0], func(to io.Writer) error {
			save := func(from io.Reader) error {
				return readBackup(cmd, io.TeeReader(from, to), "backed up", discard)
			}
			if offline {
				return backUpStopped(cmd, sources(), save)
			}
			return download(cmd, save)
		})
	}
	return cmd
}

// create lets write fill a new file, which has its name only once it is whole and durable.
func create(cmd *cobra.Command, name string, write func(io.Writer) error) error {
	if name == ui.StandardStream {
		if ui.IsTerminal(cmd.OutOrStdout()) {
			return errors.New("a backup is not text; name a file, or redirect the output")
		}
		return write(cmd.OutOrStdout())
	}
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing; choose another name", name)
	}
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".partial-*")
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	return disk.OS{}.SyncDir(filepath.Dir(name))
}

func download(cmd *cobra.Command, save func(io.Reader) error) error {
	remote, err := manage.Connect(cmd)
	if err != nil {
		return err
	}
	d, err := admin.Backup.Do(cmd.Context(), remote, admin.None{})
	if _, answered := errors.AsType[*admin.Error](err); answered {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; for a stopped broker, give --data or --store", err)
	}
	return pipe(d.Write, save)
}

// pipe lets read take what write gives.
func pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		to.CloseWithError(write(to))
	}()
	err := read(from)
	from.Close()
	<-written
	return err
}

func backUpStopped(cmd *cobra.Command, sources config.Sources, save func(io.Reader) error) error {
	return withStore(cmd, sources, true, func(s store.Store) error {
		return pipe(func(to io.Writer) error { return backup.Write(to, s) }, save)
	})
}

// withStore opens the store that serve would, which must keep what it is given, and may have to exist.
func withStore(cmd *cobra.Command, sources config.Sources, existing bool, use func(store.Store) error) error {
	c, err := sources.Load()
	if err != nil {
		return err
	}
	if c.Store == config.Memory {
		return errors.New(`the store is set to "memory", which keeps nothing; name a directory with --data, or a database with --store`)
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	waiting := func(why string) { cmd.PrintErrln("waiting:", ui.OneLine(why)) }
	return server.WithStore(cmd.Context(), server.Options{Config: c, Logger: logger, Existing: existing}, waiting, use)
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Load a backup into an empty store", Args: ui.Needs("backup's file, or - for standard input", ui.NothingMore),
		Long: "Load a backup into an empty store of any kind, which is found as serve finds it.",
		Example: "  pabal restore monday.pabal --data /var/lib/pabal\n" +
			"  gunzip < monday.pabal.gz | pabal restore - --store postgres://pabal@localhost/pabal",
	}
	sources := settingFlags(cmd, storeSettings())
	check := cmd.Flags().Bool("check", false, "only verify the backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := ui.Open(cmd, args[0])
		if err != nil {
			return err
		}
		defer from.Close()
		if *check {
			return readBackup(cmd, from, "verified", discard)
		}
		return readBackup(cmd, from, "restored", func(export exporter) error {
			return withStore(cmd, sources(), false, func(s store.Store) error { return explainImport(store.Import(s, export)) })
		})
	}
	return cmd
}

func explainImport(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNotEmpty):
		return fmt.Errorf("%w, and a restore overwrites nothing; choose a new directory with --data, or new tables with --name", err)
	}
	return fmt.Errorf("%w; no broker will start on this store until a restore into it succeeds", err)
}

type exporter = func(emit func(*store.Batch) error) error

func discard(export exporter) error { return export(func(*store.Batch) error { return nil }) }

// readBackup lets consume take the batches of a backup as they are verified, and shows the progress.
func readBackup(cmd *cobra.Command, from io.Reader, done string, consume func(exporter) error) error {
	r, err := backup.NewReader(bufio.NewReader(from))
	if err != nil {
		return err
	}
	show, erase := ui.Progress(cmd.ErrOrStderr())
	err = consume(func(emit func(*store.Batch) error) error {
		return r.Export(func(b *store.Batch) error {
			show(fmt.Sprintf("%s of about %s, %s", ui.Thousands(r.Entries), ui.Count(r.Expected, "message"), ui.Count(r.Bytes, "byte")))
			return cmp.Or(context.Cause(cmd.Context()), emit(b))
		})
	})
	if erase(); err == nil {
		cmd.PrintErrf("%s %s and %s as of %s (%s)\n", done, ui.Count(r.Entries, "queued message"),
			ui.Count(r.Prepared, "prepared transaction"), r.Taken.Format(time.RFC3339), ui.Count(r.Bytes, "byte"))
	}
	return err
}
