package cross_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/stomp/client"
)

func TestHeadersThatAFrameCannotHoldAreLeftOut(t *testing.T) {
	b, fitting := harness.Start(t), strings.Repeat("x", 3000)
	client.Dial(t, b.Addr()).Connect().Send("/queue/q", "body", "small:1", "large:"+fitting, "larger:"+fitting+"x")
	conn, err := amqp.DialConfig(b.AMQP(), amqp.Config{FrameSize: 4096})
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	d, _, err := ch.Get("q", true)
	must(t, err)
	if h := d.Headers; len(h) != 3 || h["small"] != "1" || h["large"] != fitting || h["x-pabal-omitted-headers"] != int32(1) {
		t.Errorf("got %.20v", h)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
