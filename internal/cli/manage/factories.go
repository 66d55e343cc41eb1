package manage

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/define"
)

var factoryColumns = Columns[admin.FactoryStatus]{"NAME TYPE ALIASES LISTENER CLIENT-ID RECONNECT FROM", func(f admin.FactoryStatus) []any {
	return []any{f.Name, f.Type, f.Aliases, f.Listener, f.ClientID, f.Reconnect, source(f.FromFile)}
}}

func factoryCommands() *cobra.Command {
	return kindGroup(define.Factories.Kind, "List and change JMS connection factories", putFactory(),
		List("List connection factories", admin.ListFactories, new(admin.Paging), factoryColumns),
		Command(WholeBroker, "show FACTORY", "Show a connection factory", func(e *Env) error {
			return Show(e, admin.GetFactory, admin.Global{Name: e.Args[0]}, func(e *Env, f admin.FactoryStatus) error {
				return e.Fields("name", f.Name, "type", f.Type, "aliases", f.Aliases, "listener", f.Listener, "client id", f.ClientID,
					"reconnect", f.Reconnect, "reconnect interval", (time.Duration(f.ReconnectMillis) * time.Millisecond).String(),
					"reconnect attempts", f.ReconnectAttempts, "from", source(f.FromFile))
			})
		}),
		Command(WholeBroker, "delete FACTORY", "Delete a connection factory", func(e *Env) error {
			return Change(e, admin.DeleteFactory, admin.Global{Name: e.Args[0]}, "deleted the connection factory %q", e.Args[0])
		}))
}

func putFactory() *cobra.Command {
	var f define.ConnectionFactory
	var interval time.Duration
	cmd := Command(WholeBroker, "put FACTORY", "Create or replace a connection factory", func(e *Env) error {
		f.Name, f.ReconnectMillis = e.Args[0], interval.Milliseconds()
		return Change(e, admin.PutFactory, f, "saved the connection factory %q", f.Name)
	})
	cmd.Aliases = []string{"create", "set"}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Aliases, "alias", nil, "another JNDI `NAME`; may be repeated")
	flags.StringVar(&f.Type, "type", "", "its `TYPE`: "+strings.Join(define.FactoryTypes, ", "))
	flags.StringVar(&f.Listener, "listener", "", "connect to the listener `NAME`, not to the first")
	flags.StringVar(&f.ClientID, "client-id", "", "give its connections this `ID`")
	flags.BoolVar(&f.Reconnect, "reconnect", false, "connect again after a failure")
	flags.DurationVar(&interval, "reconnect-interval", 0, "wait for `TIME` between attempts")
	flags.IntVar(&f.ReconnectAttempts, "reconnect-attempts", 0, "give up after `N` attempts")
	return cmd
}

func jndiCommand() *cobra.Command {
	var client string
	var hosts []string
	cmd := Command(WholeBroker, "jndi", "Print the jndi.properties with which a JMS client finds the broker's names", func(e *Env) error {
		file, err := Do(e, admin.GetJNDI, admin.JNDIRequest{Client: strings.ToLower(client), Host: strings.Join(hosts, ",")})
		var text strings.Builder
		if err == nil {
			err = file.Write(&text)
		}
		if err != nil {
			return err
		}
		return e.Print(map[string]string{"properties": text.String()}, func() error {
			_, err := e.OutOrStdout().Write([]byte(ui.Printable(text.String())))
			return err
		})
	})
	cmd.Example = "  pabal jndi --client artemis --host mq.example.com > jndi.properties"
	cmd.Flags().StringVar(&client, "client", "activemq", "for the `CLIENT` of activemq or of artemis")
	cmd.Flags().StringArrayVar(&hosts, "host", nil, "clients reach the broker as `HOST` or HOST:PORT; repeat it to fail over")
	return cmd
}
