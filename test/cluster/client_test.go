//go:build linux

package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// once makes every queue drop a message whose header n it has seen.
const once = "[[policy]]\npattern = '>'\nduplicate_key = 'n'\nduplicate_window = 100000"

// session gives use a channel through a node, with confirms and a durable queue, and closes it.
func (n *node) session(queue string, use func(*amqp.Channel) error) error {
	conn, err := amqp.DialConfig(n.url(), amqp.Config{Heartbeat: time.Second, Dial: amqp.DefaultDial(2 * time.Second)})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	return use(ch)
}

// persist is session as an application does it: again and again, until that works.
func (n *node) persist(queue string, use func(*amqp.Channel) error) {
	n.t.Helper()
	harness.Eventually(n.t, "a session with "+n.address, func() bool { return n.session(queue, use) == nil })
}

func (c *cluster) anyNode() *node { return c.nodes[rand.IntN(len(c.nodes))] }

// publish sends the numbers from first up to end, and waits for their confirms.
func publish(ch *amqp.Channel, queue string, first, end int) error {
	var confirms []*amqp.DeferredConfirmation
	for i := first; i < end; i++ {
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{
			DeliveryMode: amqp.Persistent, Headers: amqp.Table{"n": int64(i)}, Body: []byte(strconv.Itoa(i)),
		})
		if err != nil {
			return err
		}
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if ok, err := confirm.WaitContext(context.Background()); !ok {
			return errors.Join(errors.New("a message was not confirmed"), err)
		}
	}
	return nil
}

func (n *node) send(queue string, first, end int) {
	n.t.Helper()
	n.persist(queue, func(ch *amqp.Channel) error { return publish(ch, queue, first, end) })
}

// peek returns all that waits in a queue, and leaves it there.
func (n *node) peek(queue string) (all []amqp.Delivery) {
	n.t.Helper()
	n.persist(queue, func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if all = nil; err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, "", false, true, false, false, nil)
		for err == nil && len(all) < q.Messages {
			if d, open := <-deliveries; open {
				all = append(all, d)
			} else {
				err = amqp.ErrClosed
			}
		}
		return err
	})
	return all
}

// expectNumbers checks that a queue holds the numbers below count, once each and in order.
func (n *node) expectNumbers(queue string, count int) []amqp.Delivery {
	n.t.Helper()
	all := n.peek(queue)
	expectSequence(n.t, queue, all, count)
	return all
}

func expectSequence(t *testing.T, queue string, all []amqp.Delivery, count int) {
	t.Helper()
	for i, d := range all {
		if string(d.Body) != strconv.Itoa(i) {
			t.Fatalf("message %d of %s is %q", i, queue, d.Body)
		}
	}
	if len(all) != count {
		t.Fatalf("%s has %d messages, want %d", queue, len(all), count)
	}
}
