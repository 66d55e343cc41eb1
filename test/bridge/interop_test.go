//go:build interop

package bridge_test

import (
	"testing"

	"github.com/pabal-mq/pabal/test/peer"
)

func TestRabbitMQ(t *testing.T) { against(t, func() *peer.Broker { return peer.RabbitMQ(t) }) }
func TestActiveMQ(t *testing.T) { against(t, func() *peer.Broker { return peer.ActiveMQ(t) }) }

func against(t *testing.T, start func() *peer.Broker) {
	t.Parallel()
	b := start()
	old := oldBroker{b, b.URL, b.STOMP}
	t.Run("properties", func(t *testing.T) { keepsProperties(t, old) })
	t.Run("topics", func(t *testing.T) { carriesTopics(t, old) })
	t.Run("kills", func(t *testing.T) { survivesKills(t, old, 100_000) })
	t.Run("down", func(t *testing.T) { outlastsTheOldBroker(t, old, 5000) })
}
