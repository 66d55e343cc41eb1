package link_test

import (
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

func TestMessagesStayOutOfAQueueThatWouldLoseThem(t *testing.T) {
	brokers := mesh(t, 2)
	here, there := connect(t, brokers[0]), connect(t, brokers[1])
	must[amqp.Queue](t)(there.QueueDeclare("volatile", false, false, false, false, nil))
	must[amqp.Queue](t)(there.QueueDeclare("auto-delete", true, true, false, false, nil))
	must[amqp.Queue](t)(there.QueueDeclare("durable", true, false, false, false, nil))
	var deliveries <-chan amqp.Delivery
	for _, name := range []string{"volatile", "auto-delete", "durable"} {
		must[amqp.Queue](t)(here.QueueDeclare(name, true, false, false, false, nil))
		here.send("", name, plain, name)
		deliveries = there.consume(name, 10)
	}
	expect(t, deliveries, "durable")
	if kept := here.ready("volatile") + here.ready("auto-delete"); kept != 2 {
		t.Errorf("%d messages are left in the durable queues, want 2", kept)
	}
}

func TestABrokerThatIsRestoredSendsItsNewMessages(t *testing.T) {
	brokers := mesh(t, 2)
	receiver, sender := brokers[0], brokers[1]
	must[amqp.Queue](t)(connect(t, receiver).QueueDeclare("q", true, false, false, false, nil))
	settle(t, receiver, sender)
	backup := filepath.Join(t.TempDir(), "backup")
	sender.Stop()
	harness.Run(t, "", nil, harness.Binary(t), "backup", "--data", sender.Data(), backup)
	sender.Start()
	connect(t, sender).send("", "q", plain, "a", "b", "c")
	connect(t, receiver).awaitReady("q", 3)

	sender.Kill()
	receiver.Stop()
	if err := os.RemoveAll(sender.Data()); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, "", nil, harness.Binary(t), "restore", backup, "--data", sender.Data())
	sender.Start()
	connect(t, sender).send("", "q", plain, "d", "e", "f", "g", "h", "i", "j", "k")
	receiver.Start()
	expect(t, connect(t, receiver).consume("q", 20), "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k")
}
