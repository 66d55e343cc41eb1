package console

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/bridge"
	"github.com/pabal-mq/pabal/internal/link"
)

func listLinks(v *visit) data {
	all := admin.Listing{VHost: v.named().VHost, Paging: admin.Paging{Limit: admin.MaxLimit}}
	return data{"Links": ask(v, admin.ListLinks, all).Items, "Bridges": ask(v, admin.ListBridges, all).Items}
}

func askForget(v *visit) question {
	return question{
		Title: v.Say("Forget this broker?"), Button: v.Say("Forget"), Back: v.At("links"),
		Text: v.Say("What waits for `{0}` goes to the queues of the same names here, and what waits for its subscriptions is dropped. Do this only if it will not come back.", v.named().Name),
	}
}

func forget(v *visit) string {
	f := ask(v, admin.ForgetLink, v.named())
	v.flash(v.Say("The broker is forgotten, and {0} {0:message was|messages were} taken back.", f.Messages))
	return v.At("links")
}

// stoppedCarrier is a link or a bridge that moves nothing.
type stoppedCarrier struct{ VHost, Name, Reason string }

func (v *visit) stoppedCarriers() (list []stoppedCarrier) {
	everywhere := admin.Listing{AllVHosts: true, Paging: admin.Paging{Limit: admin.MaxLimit}}
	for _, l := range ask(v, admin.ListLinks, everywhere).Items {
		if l.State != link.Up {
			list = append(list, stoppedCarrier{l.VHost, l.Name(), cmp.Or(l.HeldBy, l.LastError)})
		}
	}
	for _, b := range ask(v, admin.ListBridges, everywhere).Items {
		if slices.Contains([]bridge.State{bridge.Held, bridge.Down}, b.State) {
			list = append(list, stoppedCarrier{b.VHost, b.Name, b.LastError})
		}
	}
	return list[:min(len(list), shownAlarms)]
}
