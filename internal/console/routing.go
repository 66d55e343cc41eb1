package console

import (
	"cmp"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/phrase"
)

func listTopics(v *visit) data {
	return data{"List": ask(v, admin.ListTopics, v.listing()), "Rules": ask(v, admin.GetRules, admin.InVHost{VHost: v.VHost})}
}

func showTopic(v *visit) data {
	t := ask(v, admin.GetTopic, v.named())
	return data{"Topic": t, "Flow": v.newDrawing().topic(t.Name), "Rows": v.rows(t.QueueList[:min(len(t.QueueList), pageRows)])}
}

func listExchanges(v *visit) data { return data{"List": ask(v, admin.ListExchanges, v.listing())} }

func createExchange(v *visit) string {
	exchange := define.Exchange{Name: v.field("name"), Alternate: v.field("alternate")}
	if err := exchange.Kind.UnmarshalText([]byte(v.field("type"))); err != nil {
		v.err = admin.Invalid("type", "%v", err)
	}
	e := ask(v, admin.CreateExchange, admin.Exchange{VHost: v.VHost, Exchange: exchange})
	return v.At("exchanges", e.Name)
}

func showExchange(v *visit) data {
	e := ask(v, admin.GetExchange, v.named())
	return data{
		"Exchange": e, "Flow": v.newDrawing().exchange(e.Name),
		"Bindings": ask(v, admin.ListBindings, admin.BindingListing{Listing: v.listing(), Exchange: e.Name}),
	}
}

func askDeleteExchange(v *visit) question {
	e := ask(v, admin.GetExchange, v.named())
	return question{
		Title: v.Say("Delete {0}?", phrase.Quoted(e.Name)), Button: v.Say("Delete"), Back: v.At("exchanges", e.Name),
		Text: v.Say("Its bindings go with it, and sends to it will fail.") + " " + v.Say("This cannot be undone."),
	}
}

func deleteExchange(v *visit) string {
	ask(v, admin.DeleteExchange, admin.ExchangeDeletion{VHost: v.VHost, Name: v.named().Name})
	v.flash(v.Say("{0} has been deleted.", phrase.Quoted(v.named().Name)))
	return v.At("exchanges")
}

func bind(v *visit) string {
	headers, err := v.properties("headers").Headers()
	if err != nil {
		v.err = admin.Invalid("headers", "%v", err)
	}
	ask(v, admin.CreateBinding, admin.NewBinding{
		VHost:   v.VHost,
		Binding: define.Binding{Exchange: v.named().Name, Queue: v.field("queue"), Key: v.field("binding_key"), Selector: v.field("selector"), Headers: headers},
	})
	v.flash(v.Say("The changes are in force."))
	return v.At("exchanges", v.named().Name)
}

func askUnbind(v *visit) question {
	return question{
		Title: v.Say("Remove this binding?"), Button: v.Say("Unbind"), Back: v.At("exchanges", v.named().Name),
		Text: v.Say("Its target keeps the messages that it has, and gets no more this way."),
	}
}

func unbind(v *visit) string {
	ask(v, admin.DeleteBinding, admin.BindingID{VHost: v.VHost, ID: v.field("binding")})
	v.flash(v.Say("The changes are in force."))
	return v.At("exchanges", v.named().Name)
}

// testRoute says where a message would go, and marks that in the drawing.
func testRoute(v *visit) data {
	kind, name := cmp.Or(v.field("kind"), "exchange"), v.field("name")
	d := data{"Kind": kind, "Flow": nil, "Reached": nil}
	if name == "" {
		return d
	}
	m, drawing := admin.NewMessage{VHost: v.VHost, RoutingKey: v.field("key"), Properties: v.properties("properties")}, v.newDrawing()
	var draw func(string) *node
	switch kind {
	case "queue":
		m.Queue, draw = name, drawing.queue
	case "topic":
		m.Topic, draw = name, drawing.topic
	default:
		m.Exchange, draw = name, drawing.exchange
	}
	if reached := ask(v, admin.Route, m).Queues; v.err == nil {
		d["Flow"], d["Reached"] = drawing.mark(draw(name), reached), reached
	}
	v.excuse()
	return d
}
