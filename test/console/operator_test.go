//go:build interop

package console

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pabal-mq/pabal/internal/manage"
	"github.com/pabal-mq/pabal/test/harness"
)

// finish waits for the outcome of a job, on whichever page it is shown, and goes to where its result is.
func (b browser) finish(outcome string) {
	b.t.Helper()
	b.shows("#flash, #outcome", outcome)
	if run(b, chromedp.Evaluate[bool]("document.querySelector('#after') !== null")) {
		b.shows("h1", "Done")
		b.follow("#after")
	}
}

func TestAnOperatorsNight(t *testing.T) {
	s := start(t)
	b, c := s.browse(), s.connect("shop")
	b.login()
	b.shows("#welcome", "no queues yet")
	b.holds("document.cookie === ''")

	b.follow("#welcome a")
	b.fill("name", "orders")
	b.fill("dead_letter_queue", "orders.dead")
	b.follow("#save")
	b.shows("#explain", "Nothing is stuck.")

	c.send("orders", 12)
	b.shows("#explain", "12 messages wait, and the queue has no consumer.")
	deliveries := c.consume("orders", "worker-7", 2)
	b.shows("#explain", "every consumer is at its prefetch limit. “worker-7”")
	for range 12 {
		s.ok(s.next(deliveries).Reject(false))
	}
	s.ok(c.Cancel("worker-7", false))

	b.follow(".brand")
	b.shows("#attention", "12 messages wait here after being dead-lettered")
	b.follow("#attention .button[href$=dead-letters]")
	b.shows("#groups", "Rejected by a consumer")
	b.follow("#groups a[href*='/messages?']")
	b.follow("tbody a")
	b.shows("#deaths", "orders")
	b.follow("#redrive")
	b.follow("#confirm")
	b.finish("1 message has been sent back.")

	b.follow("#groups a[href*='/messages?']")
	run(b, chromedp.Click(chromedp.CSS("tbody tr:nth-child(1) input")))
	run(b, chromedp.Click(chromedp.CSS("tbody tr:nth-child(3) input")))
	b.follow("#redrive")
	b.shows("h1", "Send 2 messages back?")
	b.follow("#confirm")
	b.finish("2 messages have been sent back.")

	b.follow("#redrive")
	b.fill("rate", "0.001")
	b.follow("#confirm")
	b.shows("#outcome", "1 message has been sent back.")
	b.follow("#stop")
	b.shows("h1", "Stopped")
	b.follow("#after")
	b.follow("#redrive")
	b.fill("rate", "5")
	b.follow("#confirm")
	b.finish("8 messages have been sent back.")
	b.shows("#none", "No dead letters")

	b.open("/queues/orders")
	b.shows("#ready", "12")
	for _, destroy := range [][2]string{{"#purge", "12 messages have been removed."}, {"#delete", "“orders” has been deleted."}} {
		b.follow(destroy[0])
		b.follow("#confirm")
		b.finish(destroy[1])
		b.follow("[id^=undo-] button")
		b.finish("12 messages have been brought back.")
		s.awaitReady("orders", 12)
	}
	b.follow("#logout")
	b.open("/queues")
	b.shows("button.primary", "Log in")
}

func TestUpdatesKeepScrollAndTyping(t *testing.T) {
	s := start(t)
	b, c := s.browse(chromedp.Flag("accept-lang", "ko-KR")), s.connect("shop")
	for letter := 'a'; letter <= 'z'; letter++ {
		c.declare("orders."+string(letter), nil)
	}
	c.declare("other", nil)
	b.login()
	b.open("/queues")
	b.shows("h1", "큐 27")
	// One event, as from a keyboard: KeyEvent would send the character by itself, though the page has taken the key.
	s.ok(second(chromedp.Call(b.tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "/", Text: "/"})))
	run(b, chromedp.KeyEvent("orders"+kb.ArrowLeft))
	b.shows("h1", "큐 26")
	run(b, chromedp.Evaluate[chromedp.Void]("window.row = document.querySelector('tbody tr:last-child'); scrollTo(0, 200)"))
	c.send("orders.z", 77)
	b.shows("tbody tr:last-child", "77")
	b.holds("scrollY === 200 && row.isConnected && location.search === '?q=orders'")
	b.holds("document.activeElement.id === 'q' && q.value === 'orders' && q.selectionStart === 5")

	b.open("/exchanges/amq.direct")
	b.fill("queue", "half a na")
	s.ok(c.Publish("amq.direct", "lost", false, false, order()))
	b.shows("#misses", "lost")
	b.holds("document.activeElement.value === 'half a na'")

	run(b, chromedp.Evaluate[chromedp.Void](`window.real = fetch; window.fetch = async () => new Response("waiting: <no> leader", {status: 503})`))
	b.shows("#offline:not([hidden])", "waiting: <no> leader")
	run(b, chromedp.Evaluate[chromedp.Void]("window.fetch = real"))
	s.Stop()
	b.shows("#offline:not([hidden]):has(#why:empty)", "브로커가 응답하지 않습니다")
}

func TestWorksByKeyboardWithoutJavaScript(t *testing.T) {
	s := start(t)
	b := s.browse()
	s.ok(second(chromedp.Call(b.tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})))
	b.open("/new/queue")
	b.fill("user", "ops"+kb.Tab+"secret")
	b.load(chromedp.KeyEvent(kb.Enter))
	b.fill("name", "typed")
	b.load(chromedp.KeyEvent(kb.Enter))
	run(b, chromedp.KeyEvent(kb.Tab+kb.Enter+kb.Tab+kb.Tab)) // past the navigation and the way back, to Pause
	b.load(chromedp.KeyEvent(kb.Enter))
	if !s.queue("typed").Paused {
		t.Error("the queue is not paused")
	}
}

func TestExplainsWhatJMSClientsDo(t *testing.T) {
	s := start(t)
	c := s.connect("shop")
	c.declare("hoarded", nil)
	c.send("hoarded", 3)
	c.consume("hoarded", "hoarder", 100)
	s.stickWithJMS()
	const holder = "“warehouse” at 127.0.0.1:# holds 2, and has had message # for #"
	sample := s.explains("invoices", manage.NoSelectorMatches, "No consumer's selector matches message #. The selectors are “region = 'EU'”.").Message
	if sample.Properties["region"] != "US" {
		t.Errorf("the sample is %+v", sample)
	}
	s.explains("shipments", manage.HeldByGroup, "own their groups, such as “customer-17”, though others are free. "+holder)
	s.explains("ledger", manage.HeldByExclusive, "One exclusive consumer gets every message, while 1 stands by. "+holder)
	s.explains("Consumer.VirtualTopic.orders", manage.MisspeltName, "consume from “Consumer.<group>.VirtualTopic.orders” instead.")
	s.explains("transfers", manage.HeldByTransaction, "4 messages are held by an XA transaction that was prepared #")
	s.explains("hoarded", manage.HeldByConsumer, "3 messages are delivered and not acknowledged. “hoarder” at")
	v := s.login("ops")
	harness.Eventually(t, "the alarm", func() bool { return s.explains("ledger", manage.HeldByExclusive, "").Alarm })
	if closing := fmt.Sprint("/clients/", s.queue("ledger").ConsumerList[0].Connection, "/close"); !slices.Contains(v.get("/queues/ledger").links(), closing) {
		t.Error("the explanation does not offer to close the connection that holds the queue up")
	}

	v.get("/transactions").says("1:6669727374:62", "1:7365636f6e64:62")
	v.get("/transactions/1:6669727374:62/commit").says("Commit this branch?")
	v.post("/transactions/1:6669727374:62/commit").is(http.StatusOK, "/transactions")
	v.post("/transactions/1:7365636f6e64:62/rollback").says("No transaction is in doubt")
	s.awaitReady("transfers", 2)
}
