package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/replicated"
)

const recoveryRisks = `What the other nodes confirmed without this one is lost, and what they saw acknowledged is delivered again.
Sends that were never confirmed may appear. Prepared XA transactions may be missing, or back though completed.
Empty the data directories of all other nodes before any of them starts again: two of them would serve as the old cluster.`

func clusterRecoverCommand() *cobra.Command {
	var accepted bool
	cmd := storeCommand("recover", "Go on from one stopped node, after a majority is lost for good",
		func(cmd *cobra.Command, o journal.Options) error {
			if accepted {
				return recoverNode(cmd, o)
			}
			return examineNode(cmd, o)
		})
	cmd.Long = "Make a stopped node's data directory that of a single broker, which can also be the first node of a new cluster.\n" +
		"Without --accept-loss it only says how far the node has come, so that survivors can be compared.\n\n" + recoveryRisks
	cmd.Example = "  pabal cluster recover --data /var/lib/pabal\n  pabal cluster recover --data /var/lib/pabal --accept-loss"
	cmd.Flags().BoolVar(&accepted, "accept-loss", false, "do it")
	return cmd
}

func examineNode(cmd *cobra.Command, o journal.Options) error {
	s, err := replicated.Examine(o)
	if err != nil {
		return err
	}
	printSurvivor(cmd, s, "would lose")
	cmd.Println("Of several survivors, take the one with the highest term, and then the highest entry.")
	cmd.Println(recoveryRisks)
	return fmt.Errorf("nothing was changed; to go on from this node, run 'pabal cluster recover --data %s --accept-loss'", o.Dir)
}

func recoverNode(cmd *cobra.Command, o journal.Options) error {
	s, err := replicated.Recover(o)
	if err != nil {
		return err
	}
	printSurvivor(cmd, s, "lost")
	cmd.Println(recoveryRisks)
	cmd.Println(ui.OneLine(o.Dir), "is now a single broker's. Serve it alone, or with --cluster beside empty nodes.")
	return nil
}

func printSurvivor(cmd *cobra.Command, s *replicated.Survivor, loses string) {
	cmd.Printf("this node has up to term %d, entry %d, of the cluster %s (%s)\n",
		s.Term, s.Entry, ui.OneLine(s.Cluster), ui.OneLine(strings.Join(s.Members, ", ")))
	if s.Damage != nil {
		cmd.Println("what it received after that cannot be read:", ui.OneLine(s.Damage.Error()))
	}
	printDamage(cmd, s.Journal, loses)
}
