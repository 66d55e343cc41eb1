package crash_test

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/test/stomp/client"
)

// A way is one in which a protocol says "stored". Each starts with one message in the queue work.
type way struct {
	// ready brings a client to the last step before it is told so, and returns that step.
	ready func(t *testing.T, address string) (step func())
	// kept says whether a broker that has come back has what it promised.
	kept func(t *testing.T, address string) bool
}

// The promises. A subscription is to the topic t, named s, of the client me.
var (
	messageKept      = holds(work, 2)
	messageGone      = holds(work, 0)
	subscriptionKept = holds("amq.sub.me/s", 0)
)

func holds(queue string, n int) func(*testing.T, string) bool {
	return func(t *testing.T, address string) bool {
		conn, ch := open(t, "amqp://"+address)
		defer conn.Close()
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		return err == nil && q.Messages == n
	}
}

// slowDisk takes so long over a sync that an answer which does not wait for it comes first. While it lies, it
// does not sync at all.
type slowDisk struct {
	disk.FS
	slow, lies atomic.Bool
}

type slowFile struct {
	disk.File
	disk *slowDisk
}

func (d *slowDisk) Open(path string, flag int) (disk.File, error) {
	f, err := d.FS.Open(path, flag)
	return slowFile{f, d}, err
}

func (f slowFile) Sync() error {
	if f.disk.lies.Load() {
		return nil
	}
	if f.disk.slow.Load() {
		<-time.After(100 * time.Millisecond)
	}
	return f.File.Sync()
}

// survives cuts the power as soon as the client has been told, and looks at many disks that this may leave.
func (w way) survives(t *testing.T, lies bool) bool {
	platter := simulated.New()
	d := &slowDisk{FS: platter}
	s, url, err := serveOn(t, d)
	must(t, err)
	declare(t, url)
	_, ch := open(t, url)
	must(t, ch.Tx())
	_, err = publish(ch, work, []byte("first"))
	must(t, errors.Join(err, ch.TxCommit()))

	step := w.ready(t, s.Addr())
	d.slow.Store(true)
	d.lies.Store(lies)
	step()
	cut := platter.Killed()
	d.slow.Store(false)

	random := rand.New(rand.NewPCG(1, 0))
	for n := 0; n < 8 || lies && n < 40; n++ {
		after, _, err := serveOn(t, cut.Crashed(random))
		must(t, err)
		if !w.kept(t, after.Addr()) {
			return false
		}
	}
	return true
}

func (w way) test(t *testing.T) {
	if !w.survives(t, false) {
		t.Error("a power cut undid what the client had been told")
	}
	if w.survives(t, true) {
		t.Error("it also survives on a disk that does not sync, so this shows nothing")
	}
}

func testWays(t *testing.T, ways map[string]way) {
	for name, w := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w.test(t)
		})
	}
}

func TestWhatAMQP091CallsStoredSurvivesPowerLoss(t *testing.T) {
	testWays(t, map[string]way{
		"confirm": {kept: messageKept, ready: func(t *testing.T, address string) func() {
			_, ch := open(t, "amqp://"+address)
			must(t, ch.Confirm(false))
			return func() {
				confirm, err := publish(ch, work, nil)
				must(t, err)
				confirm.Wait()
			}
		}},
		"commit of a send": {kept: messageKept, ready: func(t *testing.T, address string) func() {
			_, ch := open(t, "amqp://"+address)
			must(t, errors.Join(ch.Tx(), second(publish(ch, work, nil))))
			return func() { must(t, ch.TxCommit()) }
		}},
		"commit of an acknowledgement": {kept: messageGone, ready: func(t *testing.T, address string) func() {
			_, ch := open(t, "amqp://"+address)
			delivery, _, err := ch.Get(work, false)
			must(t, errors.Join(err, ch.Tx(), delivery.Ack(false)))
			return func() { must(t, ch.TxCommit()) }
		}},
		"channel close": {kept: messageKept, ready: func(t *testing.T, address string) func() {
			_, ch := open(t, "amqp://"+address)
			return func() { must(t, errors.Join(second(publish(ch, work, nil)), ch.Close())) }
		}},
		"connection close": {kept: messageKept, ready: func(t *testing.T, address string) func() {
			conn, ch := open(t, "amqp://"+address)
			return func() { must(t, errors.Join(second(publish(ch, work, nil)), conn.Close())) }
		}},
		"declare": {kept: holds("new", 0), ready: func(t *testing.T, address string) func() {
			_, ch := open(t, "amqp://"+address)
			return func() { must(t, second(ch.QueueDeclare("new", true, false, false, false, nil))) }
		}},
	})
}

func second[T any](_ T, err error) error { return err }

func TestWhatSTOMPCallsStoredSurvivesPowerLoss(t *testing.T) {
	const to, persistent, tx = "destination:/queue/" + work, "persistent:true", "transaction:t"
	with := func(kept func(*testing.T, string) bool, ready func(*client.Client) func()) way {
		return way{kept: kept, ready: func(t *testing.T, address string) func() {
			return ready(client.Dial(t, address).Connect("client-id:me"))
		}}
	}
	ackID := func(c *client.Client) string {
		c.Subscribe("/queue/"+work, "ack:client")
		return "id:" + c.Receive("first").Header["ack"]
	}
	afterASend := func(command string, headers ...string) way {
		return with(messageKept, func(c *client.Client) func() {
			return func() {
				c.Write("SEND", "", to, persistent)
				c.Call(command, "", headers...)
			}
		})
	}
	testWays(t, map[string]way{
		"SEND":          with(messageKept, func(c *client.Client) func() { return func() { c.Call("SEND", "", to, persistent) } }),
		"DISCONNECT":    afterASend("DISCONNECT"),
		"a later frame": afterASend("BEGIN", tx),
		"ACK": with(messageGone, func(c *client.Client) func() {
			id := ackID(c)
			return func() { c.Call("ACK", "", id) }
		}),
		"COMMIT of a SEND": with(messageKept, func(c *client.Client) func() {
			c.Call("BEGIN", "", tx)
			c.Call("SEND", "", to, persistent, tx)
			return func() { c.Call("COMMIT", "", tx) }
		}),
		"COMMIT of an ACK": with(messageGone, func(c *client.Client) func() {
			c.Call("BEGIN", "", tx)
			c.Call("ACK", "", ackID(c), tx)
			return func() { c.Call("COMMIT", "", tx) }
		}),
		"durable SUBSCRIBE": with(subscriptionKept, func(c *client.Client) func() {
			return func() { c.Subscribe("/topic/t", "activemq.subscriptionName:s") }
		}),
	})
}

// Its transactions are among the ways of JMS, since this client has none.
func TestWhatAMQP10CallsStoredSurvivesPowerLoss(t *testing.T) {
	session := func(t *testing.T, address string) *amqp10.Session {
		conn, err := amqp10.Dial(t.Context(), "amqp://"+address, &amqp10.ConnOptions{ContainerID: "me"})
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		s, err := conn.NewSession(t.Context(), nil)
		must(t, err)
		return s
	}
	testWays(t, map[string]way{
		"accepted": {kept: messageKept, ready: func(t *testing.T, address string) func() {
			sender, err := session(t, address).NewSender(t.Context(), work, nil)
			must(t, err)
			m := &amqp10.Message{Header: &amqp10.MessageHeader{Durable: true}, Value: "second"}
			return func() { must(t, sender.Send(t.Context(), m, nil)) }
		}},
		"settled after the receiver": {kept: messageGone, ready: func(t *testing.T, address string) func() {
			options := &amqp10.ReceiverOptions{SettlementMode: amqp10.ReceiverSettleModeSecond.Ptr()}
			receiver, err := session(t, address).NewReceiver(t.Context(), work, options)
			must(t, err)
			m, err := receiver.Receive(t.Context(), nil)
			must(t, err)
			return func() { must(t, receiver.AcceptMessage(t.Context(), m)) }
		}},
		"durable attach": {kept: subscriptionKept, ready: func(t *testing.T, address string) func() {
			s, options := session(t, address), &amqp10.ReceiverOptions{Name: "s", SourceDurability: amqp10.DurabilityUnsettledState}
			return func() { must(t, second(s.NewReceiver(t.Context(), "topic://t", options))) }
		}},
	})
}
