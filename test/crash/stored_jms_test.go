//go:build interop

package crash_test

import (
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/cross/jms"
)

func TestWhatJMSProvidersCallStoredSurvivesPowerLoss(t *testing.T) {
	agent := jms.Start(t)
	for _, provider := range []string{jms.OpenWire, jms.Core, jms.Qpid} {
		for name, w := range jmsWays(agent, provider) {
			t.Run(provider+"/"+name, w.test)
		}
	}
}

func jmsWays(agent *jms.Agent, provider string) map[string]way {
	// The steps before the | make ready, and those after it end with the client being told.
	steps := func(mode, script string, kept func(*testing.T, string) bool) way {
		return way{kept: kept, ready: func(t *testing.T, address string) func() {
			c := agent.Connect(t, provider, address, mode)
			before, after, _ := strings.Cut(script, "|")
			perform(c, before)
			return func() { perform(c, after) }
		}}
	}
	ways := map[string]way{
		"send":                 steps("", "|send", messageKept),
		"large send":           steps("", "|send much", messageKept),
		"callback":             steps("async", "|send with a callback", messageKept),
		"close after sends":    steps("async", "|send,close", messageKept),
		"commit of a send":     steps("transacted", "send|commit", messageKept),
		"commit of a receive":  steps("transacted", "listen,receive|commit", messageGone),
		"durable subscription": steps("named", "|subscribe", subscriptionKept),
	}
	if provider == jms.Qpid { // it has no XA
		return ways
	}
	onceCommitted := func(kept func(*testing.T, string) bool) func(*testing.T, string) bool {
		return func(t *testing.T, address string) bool {
			agent.Connect(t, provider, address, "xa").Do("commit what is prepared", "close")
			return kept(t, address)
		}
	}
	ways["XA prepare of a send"] = steps("xa", "start,send,end|prepare", onceCommitted(messageKept))
	ways["XA prepare of a receive"] = steps("xa", "start,listen,receive,end|prepare", onceCommitted(messageGone))
	ways["XA commit"] = steps("xa", "start,send,end,prepare|commit what is prepared", messageKept)
	ways["XA commit in one phase"] = steps("xa", "start,send,end|commit in one phase", messageKept)
	return ways
}

func perform(c *jms.Client, script string) {
	for _, step := range strings.FieldsFunc(script, func(r rune) bool { return r == ',' }) {
		r := jms.Request{Do: step, Destination: work, Letter: jms.Letter{Text: "second", Persistent: true}}
		switch step {
		case "subscribe":
			r.Destination = "/topic/t"
		case "send much": // Core sends it in chunks, and AMQP 1.0 in several frames
			r.Do, r.Letter.Bytes = "send", make([]byte, 300<<10)
		}
		c.Call(r)
	}
}
