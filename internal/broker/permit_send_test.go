package broker

import (
	"testing"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
)

func BenchmarkMaySend(b *testing.B) {
	for name, expression := range map[string]string{"every name": ".*", "some names": `^(orders|invoices)\.\w+$`} {
		b.Run(name, func(b *testing.B) {
			user := auth.User{Name: "u", Permissions: []auth.Permission{{Regexp: expression, Allow: []string{"send"}}}}
			rights, _ := auth.Compile(auth.Definitions{Users: []auth.User{user}}).Rights("u", "", define.DefaultVHost)
			c, s := &Conn{}, &Send{Message: &message.Message{RoutingKey: "orders.eu"}}
			c.rights.Store(rights)
			for b.Loop() {
				if err := c.maySend(s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
