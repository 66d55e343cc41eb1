package manage

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/bridge"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/link"
)

var (
	linkColumns = Columns[link.Status]{"ADDRESS ID STATE WAITING OLDEST SENT LAST-ERROR", func(l link.Status) []any {
		return []any{l.Address, l.ID, string(l.State), l.Waiting, ui.Age(l.Oldest), l.Sent, cmp.Or(l.HeldBy, l.LastError)}
	}}
	bridgeColumns = Columns[bridge.Status]{"NAME STATE WAITING IN-FLIGHT MOVED FROM TO LAST-ERROR", func(b bridge.Status) []any {
		var waiting any = ""
		if b.Waiting != nil {
			waiting = *b.Waiting
		}
		return []any{b.Name, string(b.State), waiting, b.InFlight, b.Moved, b.From, b.To, b.LastError}
	}}
)

func linkCommands() *cobra.Command {
	forget := Command(InVHost, "forget ID", "Stop keeping messages for a broker that is gone for good", func(e *Env) error {
		if err := e.Confirm("put what waits for %s into the queues here, and drop what waits for its subscriptions", e.Args[0]); err != nil {
			return err
		}
		return Show(e, admin.ForgetLink, admin.Named{Name: e.Args[0]}, func(e *Env, f admin.Forgotten) error {
			return e.Say("forgot %s, and took back %s", e.Args[0], ui.Count(f.Messages, "message"))
		})
	})
	AddYes(forget)
	return ui.Group("link", "Look at the links with other Pabal brokers",
		List("List links, with their state and lag", admin.ListLinks, new(admin.Listing), linkColumns), forget)
}

func bridgeCommands() *cobra.Command {
	return ui.Group("bridge", "Look at the bridges to and from other projects' brokers",
		List("List bridges, with their state and lag", admin.ListBridges, new(admin.Listing), bridgeColumns))
}
