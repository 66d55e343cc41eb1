//go:build invariants

package amqp_test

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/test/harness"
)

// It is not parallel, because all brokers in the process share the clock.
func TestExpiryAndDelayFollowAClockThatJumps(t *testing.T) {
	defer message.Skew.Store(0)
	b := harness.Start(t)
	jumps := 0
	jump := func(to time.Duration) {
		message.Skew.Store(to.Milliseconds())
		jumps++
		harness.Eventually(t, "the jump to be logged", func() bool { return strings.Count(b.Log(), "the clock has jumped") >= jumps })
	}
	expiring := func(body, after string) amqp.Publishing {
		m := text(body)
		m.Expiration = after
		return m
	}
	c := dial(t, b.AMQP())
	c.exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "direct"})
	c.bound("due", "later", "k", nil)
	c.deadLettering("q", amqp.Table{})
	due, dead := c.consume("due", nil), c.consume("dead", nil)
	c.route("later", "k", withHeaders("in an hour", amqp.Table{"x-delay": 3_600_000}))
	c.route("later", "k", withHeaders("tomorrow", amqp.Table{"x-delay": 86_400_000}))
	c.route("", "q", expiring("good for an hour", "3600000"))
	c.route("", "q", expiring("good for a day", "86400000"))

	jump(2 * time.Hour)
	c.expect(due, "in an hour")
	c.expect(dead, "good for an hour")

	jump(-48 * time.Hour)
	c.route("later", "k", withHeaders("soon", amqp.Table{"x-delay": 50}))
	c.route("", "q", expiring("short-lived", "50"))
	c.expect(due, "soon")
	c.expect(dead, "short-lived")

	jump(25 * time.Hour)
	c.expect(due, "tomorrow")
	c.expect(dead, "good for a day")
}
