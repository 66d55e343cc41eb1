package console

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/policy"
)

// shop is the file of a broker that has some of everything.
const shop = `
[[vhost]]
name = "staging"

[[role]]
name = "reporting"
access = "monitor"
permissions = [{ pattern = "reports.#", allow = ["consume"] }]

[[policy]]
name = "orders"
pattern = "orders.#"
delivery_limit = 5
redelivery_delay = "2s"
redelivery_multiplier = 2

[[queue]]
name = "audit"
max_bytes = "1GiB"

[[queue]]
name = "Consumer.billing.VirtualTopic.orders"

[[topic]]
name = "VirtualTopic.orders"

[[subscription]]
client_id = "crm"
name = "large-orders"
topic = "VirtualTopic.orders"
selector = "amount > 1000"

[[composite]]
queue = "intake"
to = [{ queue = "audit" }, { topic = "VirtualTopic.orders", selector = "region = 'EU'" }]

[[exchange]]
name = "events"
type = "topic"

[[exchange]]
name = "regions"
type = "headers"
alternate = "amq.fanout"

[[binding]]
exchange = "events"
queue = "audit"
key = "order.#"

[[binding]]
exchange = "events"
to_exchange = "regions"
key = "order.paid"
`

// openShop adds what clients and administrators do: a stuck queue, dead letters, a miss and a purge.
func (s *site) openShop() {
	c := s.connect("checkout")
	for _, name := range []string{"orders.eu", "orders.us", "emails", "thumbnails", "reports.nightly"} {
		c.declare(name, nil)
	}
	c.ok(c.QueueBind("orders.eu", "", "regions", false, amqp.Table{"region": "EU"}))
	c.ok(c.QueueBind("orders.us", "", "regions", false, amqp.Table{"region": "US"}))
	c.ok(c.QueueBind("emails", "order.shipped", "events", false, nil))
	c.ok(c.Publish("events", "oder.paid", false, false, order()))
	c.reject("payments", "dead-letters", 60)
	c.reject("refunds", "dead-letters", 7)

	s.connect("mailer").consume("emails", "mailer-1", 10)
	c.send("emails", 240)
	c.send("reports.nightly", 30)
	s.awaitReady("reports.nightly", 30)
	call(s, admin.PurgeQueue, admin.Purge{Name: "reports.nightly"})
	call(s, admin.PutPolicy, admin.Policy{Policy: policy.Policy{Name: "thumbnails", Pattern: "thumbnails", Settings: policy.Layer{"ttl": "1h", "max_messages": "500000"}}})
	call(s, admin.CreateUser, admin.UserChange{Name: "analyst", Roles: &[]string{"reporting"}})
}
