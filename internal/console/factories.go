package console

import (
	"net/http"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/phrase"
)

func listFactories(v *visit) data { return data{"List": ask(v, admin.ListFactories, v.paging())} }

func (v *visit) factoryForm(f admin.FactoryStatus) data {
	return data{
		"Factory": f, "Aliases": strings.Join(f.Aliases, ", "), "Types": define.FactoryTypes,
		"Listeners": ask(v, admin.ListListeners, v.whole().Paging).Items,
	}
}

func newFactory(v *visit) data { return v.factoryForm(admin.FactoryStatus{}) }

func editFactory(v *visit) data {
	return v.factoryForm(ask(v, admin.GetFactory, admin.Global{Name: v.named().Name}))
}

func createFactory(v *visit) string {
	name := v.field("name")
	if _, taken := find(v, admin.GetFactory, admin.Global{Name: name}); taken {
		v.err = admin.Errorf(http.StatusConflict, "%s", v.Say("The name {0} is taken.", phrase.Quoted(name)))
	}
	return v.saveFactory(name)
}

func putFactory(v *visit) string { return v.saveFactory(v.named().Name) }

func (v *visit) saveFactory(name string) string {
	f := define.ConnectionFactory{
		Name: name, Type: v.field("type"), Listener: v.field("listener"), ClientID: v.field("client_id"), Reconnect: v.field("reconnect") != "",
		ReconnectMillis: int64(numeric[int](v, "reconnect_interval_ms")), ReconnectAttempts: numeric[int](v, "reconnect_attempts"),
	}
	for alias := range strings.SplitSeq(v.field("aliases"), ",") {
		if alias = strings.TrimSpace(alias); alias != "" {
			f.Aliases = append(f.Aliases, alias)
		}
	}
	ask(v, admin.PutFactory, f)
	v.flash(v.Say("The changes are in force."))
	return v.At("factories")
}

func askDeleteFactory(v *visit) question {
	f := ask(v, admin.GetFactory, admin.Global{Name: v.named().Name})
	return question{
		Title: v.Say("Delete {0}?", phrase.Quoted(f.Name)), Button: v.Say("Delete"), Back: v.At("factories"),
		Text: v.Say("Clients see a change once they have a new jndi.properties."),
	}
}

func deleteFactory(v *visit) string {
	ask(v, admin.DeleteFactory, admin.Global{Name: v.named().Name})
	v.flash(v.Say("{0} has been deleted.", phrase.Quoted(v.named().Name)))
	return v.At("factories")
}
