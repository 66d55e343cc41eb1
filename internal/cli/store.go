package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/replicated"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

// maxDamageLines keeps what the damage costs in sight, however many places it has.
const maxDamageLines = 50

func storeCheckCommand() *cobra.Command {
	return storeCommand("check", "Verify a stopped broker's journal, and change nothing", checkStore)
}

func storeRepairCommand() *cobra.Command {
	return storeCommand("repair", "Set a journal's damage aside, and keep the rest", repairStore)
}

// storeCommand returns a command that finds the journal as serve does.
func storeCommand(name, summary string, run func(*cobra.Command, journal.Options) error) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, Args: ui.NothingMore}
	sources := settingFlags(cmd, slices.DeleteFunc(slices.Clone(config.Settings),
		func(s config.Setting) bool { return s.Name != "data" }))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := sources().Load()
		if err != nil {
			return err
		}
		if c.Store != config.Journal {
			return errors.New("this works on a journal, and the setting store names another kind; leave that setting out")
		}
		return run(cmd, c.JournalOptions())
	}
	return cmd
}

func checkStore(cmd *cobra.Command, o journal.Options) error {
	report, err := journal.Check(o)
	if err != nil {
		return err
	}
	if len(report.Damage) == 0 {
		printSummary(cmd, o, report, "is sound")
		return nil
	}
	printDamage(cmd, report, "would lose")
	if replicated.IsNode(o) {
		return nodeNeedsNoRepair(o)
	}
	return fmt.Errorf("the journal is damaged; to keep what is sound, run 'pabal store repair --data %s'", o.Dir)
}

// nodeNeedsNoRepair refuses a repair, after which a node would differ from the others and not know it.
func nodeNeedsNoRepair(o journal.Options) error {
	return fmt.Errorf("%s belongs to a node of a cluster, which is rebuilt from the others: start it with an empty directory; "+
		"if the others are lost, see 'pabal cluster recover --help'", o.Dir)
}

func repairStore(cmd *cobra.Command, o journal.Options) error {
	if replicated.IsNode(o) {
		return nodeNeedsNoRepair(o)
	}
	report, err := journal.Repair(o)
	if err != nil {
		return err
	}
	if len(report.Damage) == 0 {
		printSummary(cmd, o, report, "is sound")
		return nil
	}
	printDamage(cmd, report, "lost")
	for _, path := range report.SetAside {
		cmd.Println("set aside:", ui.OneLine(path))
	}
	printSummary(cmd, o, report, "is repaired")
	return nil
}

func printSummary(cmd *cobra.Command, o journal.Options, report *journal.Report, verdict string) {
	if report.TornBytes > 0 {
		cmd.Printf("the log ends in %s of an interrupted write, which was never confirmed and is no damage\n",
			ui.Count(report.TornBytes, "byte"))
	}
	cmd.Printf("%s %s: %s, %s\n", ui.OneLine(o.Dir), verdict, ui.Count(report.Files, "log file"), ui.Count(report.Entries, "queued message"))
}

func printDamage(cmd *cobra.Command, report *journal.Report, loses string) {
	for i, damage := range report.Damage {
		if i == maxDamageLines {
			cmd.Println("and", ui.Count(len(report.Damage)-i, "more place"))
			break
		}
		cmd.Println(ui.OneLine(damage.String()))
	}
	names := record.QueueNames(report.Definitions)
	for _, loss := range report.Lost {
		name := cmp.Or(names[loss.Queue], fmt.Sprintf("number %d, whose definition is gone,", loss.Queue))
		cmd.Println("queue", ui.OneLine(name), loses, ui.Count(loss.Count, "message"))
	}
}
