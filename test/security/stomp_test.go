package security

import (
	"testing"

	"github.com/pabal-mq/pabal/test/stomp/client"
)

var stompOperations = [][]string{
	{"SEND", "destination:/queue/app.queue"},
	{"SEND", "destination:/queue/app.new"},
	{"SEND", "destination:/amq/queue/app.queue"},
	{"SEND", "destination:/topic/app.topic"},
	{"SEND", "destination:/exchange/app.exchange/key"},
	{"SEND", "destination:/queue/app.queue", "reply-to:/temp-queue/replies"},
	{"SUBSCRIBE", "id:1", "destination:/queue/app.empty"},
	{"SUBSCRIBE", "id:1", "destination:/amq/queue/app.requests"},
	{"SUBSCRIBE", "id:1", "destination:/topic/app.#"},
	{"SUBSCRIBE", "id:1", "destination:/exchange/app.exchange/key"},
	{"SUBSCRIBE", "id:1", "destination:/topic/app.topic", "durable:true", "auto-delete:false", "x-queue-name:app.durable"},
	{"SUBSCRIBE", "id:1", "destination:/topic/app.topic", "activemq.subscriptionName:durable"},
}

func TestSTOMP(t *testing.T) {
	asEveryCaller(t, func(t *testing.T, c caller, addr string) {
		login := []string{"accept-version:1.2", "login:" + c.user, "passcode:" + c.password}
		if c.refusal == "login refused" {
			stranger := client.Dial(t, addr)
			stranger.Write("CONNECT", "", login...)
			stranger.Refused(c.refusal)
			return
		}
		for _, operation := range stompOperations {
			t.Run(operation[0]+" "+operation[len(operation)-1], func(t *testing.T) {
				s := client.Dial(t, addr).Connect(append(login, "client-id:"+t.Name())...)
				if s.Write(operation[0], "", append(operation[1:], "receipt:r")...); c.refusal == "" {
					s.Expect("RECEIPT")
				} else {
					s.Refused(c.refusal)
				}
			})
		}
	})
}
