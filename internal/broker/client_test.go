package broker_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/fault"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
)

// client plays a protocol's part for one connection.
type client struct {
	*session.Conn
	r        *rig
	out      *session.Outbox
	producer *session.Producer
	receipts []string      // since they were last looked at
	blocked  string        // the reason, while it is
	stalled  chan struct{} // while it is open the client reads nothing
}

func (r *rig) connect(options session.ConnOptions) *client {
	r.t.Helper()
	c := &client{r: r, out: session.NewOutbox()}
	options.Blocked, options.Unblocked = func(reason string) { c.blocked = reason }, func() { c.blocked = "" }
	var err error
	c.Conn, err = r.broker.Connect(c.out, options)
	r.ok(err)
	c.producer = c.NewProducer()
	r.clients = append(r.clients, c)
	go func() {
		_ = c.out.Run(func() error { // nothing fails to be written
			if c.stalled != nil {
				<-c.stalled
			}
			return nil
		})
	}()
	return c
}

func (r *rig) another() *client { return r.connect(session.ConnOptions{}) }

func (c *client) close() {
	c.Close()
	c.out.Close()
	synctest.Wait()
}

func (c *client) flush() {
	c.Flush()
	synctest.Wait()
}

type sender interface{ Send(session.Send) error }

func body(m *message.Message) string { return string(bytes.TrimRight(m.Body, " ")) }

func (c *client) newSend(to, word string) session.Send {
	d := destination(to)
	return session.Send{Message: c.r.newMessage(d, word), Create: true, Temporary: d.Temporary, Done: func(r session.Receipt) {
		text := body(r.Message)
		if r.Err != nil {
			text += "!"
		} else if !r.Routed {
			text += "?"
		}
		c.receipts = append(c.receipts, text)
	}}
}

// collect sends messages without a flush.
func (c *client) collect(through sender, to, words string) {
	c.r.t.Helper()
	for _, word := range strings.Fields(words) {
		c.r.ok(through.Send(c.newSend(to, word)))
	}
}

// offer sends messages, and leaves their receipts to answered.
func (c *client) offer(to, words string) {
	c.r.t.Helper()
	c.collect(c.producer, to, words)
	c.flush()
}

// answered checks the receipts so far: each is a body, with ! if it was refused and ? if it went nowhere.
func (c *client) answered(want string) {
	c.r.t.Helper()
	got := strings.Join(c.receipts, " ")
	c.receipts = nil
	equal(c.r, "receipts", got, want)
}

// send sends messages, which must all be accepted.
func (c *client) send(to, words string) {
	c.r.t.Helper()
	c.sendThrough(c.producer, to, words)
}

func (c *client) sendThrough(through sender, to, words string) {
	c.r.t.Helper()
	c.collect(through, to, words)
	c.flush()
	equal(c.r, "receipts", len(c.receipts), len(strings.Fields(words)))
	equal(c.r, "refusals", strings.Count(strings.Join(c.receipts, ""), "!"), 0)
	c.receipts = nil
}

// finish runs a commit or a rollback, which must be answered.
func (c *client) finish(operation func(done func(error))) error {
	c.r.t.Helper()
	var answers []error
	operation(func(err error) { answers = append(answers, err) })
	c.flush()
	equal(c.r, "answers", len(answers), 1)
	return answers[0]
}

func (c *client) declare(name, settings string) {
	c.r.t.Helper()
	c.r.ok(errOf(c.DeclareQueue(access.QueueSpec{Name: name, Durable: true, Settings: layer(settings)})))
}

func (c *client) stats(name string) access.QueueInfo {
	c.r.t.Helper()
	info, err := c.InspectQueue(name)
	c.r.ok(err)
	return info
}

// counts checks what a queue has.
func (c *client) counts(name string, ready, unacknowledged int64) {
	c.r.t.Helper()
	s := c.stats(name)
	equal(c.r, name+": ready and unacknowledged", [2]int64{s.Ready, s.Unacknowledged}, [2]int64{ready, unacknowledged})
}

func (c *client) missing(name string) {
	c.r.t.Helper()
	c.r.fails(errOf(c.InspectQueue(name)), fault.NotFound)
}

// holds browses a queue, checks its ready messages, and returns them.
func (c *client) holds(name, want string) []session.Delivery {
	c.r.t.Helper()
	browser := c.consumeWith(name, session.ConsumerSpec{Browse: true, Prefetch: session.Unlimited})
	equal(c.r, "the browser has ended", browser.ended, true)
	browser.session.Close()
	return browser.gets(want)
}

// consumer has a session of its own.
type consumer struct {
	*session.Consumer
	client   *client
	session  *session.Session
	all      []session.Delivery
	checked  int // of all
	ended    bool
	timedOut error
}

func (c *client) tryConsume(from string, spec session.ConsumerSpec) (*consumer, error) {
	k := &consumer{client: c}
	k.session = c.NewSession(session.SessionOptions{TimedOut: func(err error) { k.timedOut = err }})
	spec.From, spec.Open = destinations(from), true
	spec.Deliver, spec.Ended = func(d *session.Delivery) { k.all = append(k.all, *d) }, func() { k.ended = true }
	var err error
	if k.Consumer, err = k.session.Consume(spec); err == nil {
		k.Start()
	}
	synctest.Wait()
	return k, err
}

func (c *client) consumeWith(from string, spec session.ConsumerSpec) *consumer {
	c.r.t.Helper()
	k, err := c.tryConsume(from, spec)
	c.r.ok(err)
	return k
}

func (c *client) consume(from string, prefetch int) *consumer {
	c.r.t.Helper()
	return c.consumeWith(from, session.ConsumerSpec{Prefetch: prefetch})
}

func (c *client) consumeAll(from string) *consumer {
	c.r.t.Helper()
	return c.consume(from, session.Unlimited)
}

func (c *client) selecting(from, selector string) *consumer {
	c.r.t.Helper()
	return c.consumeWith(from, session.ConsumerSpec{Selector: selector, Prefetch: session.Unlimited})
}

func show(d session.Delivery) string {
	text := body(d.Message)
	if d.Redelivered {
		text += "*"
	}
	if d.Failures > 0 {
		text += strconv.Itoa(int(d.Failures))
	}
	return text
}

// news returns the deliveries since the last call.
func (k *consumer) news() []session.Delivery {
	news := k.all[k.checked:]
	k.checked = len(k.all)
	return news
}

// gets checks the deliveries since the last check, and returns them.
func (k *consumer) gets(want string) []session.Delivery {
	k.client.r.t.Helper()
	var got []string
	news := k.news()
	for _, d := range news {
		got = append(got, show(d))
	}
	equal(k.client.r, "deliveries", strings.Join(got, " "), want)
	return news
}

// tag returns the latest delivery of a body.
func (k *consumer) tag(name string) session.Range {
	for _, d := range slices.Backward(k.all) {
		if body(d.Message) == name {
			return session.Range{First: d.Tag, Last: d.Tag}
		}
	}
	panic(fmt.Sprintf("%q was not delivered", name))
}

var everything = session.Range{Last: session.LastTag}

func (k *consumer) settle(bodies string, o session.Outcome) {
	k.client.r.t.Helper()
	for _, name := range strings.Fields(bodies) {
		equal(k.client.r, "deliveries settled", k.session.Settle(k.tag(name), o, "because"), 1)
	}
	k.client.flush()
}

func (k *consumer) ack(bodies string) {
	k.client.r.t.Helper()
	k.settle(bodies, session.Accepted)
}

func (k *consumer) ackAll() {
	k.session.Settle(everything, session.Accepted, "")
	k.client.flush()
}

func (k *consumer) ackIn(tx *session.Tx, bodies string) {
	k.client.r.t.Helper()
	for _, name := range strings.Fields(bodies) {
		k.client.r.ok(errOf(tx.Settle(k.session, k.tag(name), session.Accepted)))
	}
}

func (k *consumer) close() {
	k.session.Close()
	synctest.Wait()
}
