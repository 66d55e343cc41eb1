package console

import (
	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/session"
)

// client is a connection, with the consumers of all its sessions.
type client struct {
	session.ConnStatus
	Consumers      []session.ConsumerStatus
	Unacknowledged int
}

func clientOf(conn session.ConnStatus) client {
	c := client{ConnStatus: conn}
	for _, s := range conn.Sessions {
		c.Consumers, c.Unacknowledged = append(c.Consumers, s.Consumers...), c.Unacknowledged+s.Unacknowledged
	}
	return c
}

func listClients(v *visit) data {
	page := ask(v, admin.ListConnections, admin.ConnectionListing{Listing: v.listing()})
	var clients []client
	for _, conn := range page.Items {
		clients = append(clients, clientOf(conn))
	}
	return data{"Clients": clients, "Total": page.Total}
}

func showClient(v *visit) data {
	return data{"Client": clientOf(ask(v, admin.GetConnection, admin.Numbered{ID: v.id()}))}
}

func askClose(v *visit) question {
	c := clientOf(ask(v, admin.GetConnection, admin.Numbered{ID: v.id()}))
	return question{
		Title: v.Say("Close the connection from {0}?", c.Remote), Button: v.Say("Close connection"), Back: v.At("clients", c.ID),
		Text: v.Say("It holds {0} unacknowledged {0:message|messages}. What it holds goes back, and the client may connect again.", c.Unacknowledged),
	}
}

func closeClient(v *visit) string {
	ask(v, admin.CloseConnection, admin.Closing{ID: v.id()})
	v.flash(v.Say("The connection has been closed."))
	return v.At("clients")
}

func listBranches(v *visit) data { return data{"List": ask(v, admin.ListBranches, v.paging())} }

func (v *visit) askOutcome(title, button string) question {
	b := ask(v, admin.GetBranch, admin.BranchID{XID: v.named().Name})
	return question{
		Title: title, Button: button, Back: v.At("transactions"),
		Text: v.Say("This decides `{0}` in place of its transaction manager. If that decides otherwise, the broker and the other resources will disagree.", b.XID),
	}
}

func askCommit(v *visit) question { return v.askOutcome(v.Say("Commit this branch?"), v.Say("Commit")) }

func askRollback(v *visit) question {
	return v.askOutcome(v.Say("Roll this branch back?"), v.Say("Roll back"))
}

func finishBranch(op admin.Op[admin.BranchID, admin.None]) actor {
	return func(v *visit) string {
		ask(v, op, admin.BranchID{XID: v.named().Name})
		v.flash(v.Say("The branch has been decided."))
		return v.At("transactions")
	}
}
