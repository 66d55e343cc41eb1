//go:build interop

package cross_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/pabal-mq/pabal/test/stomp/client"
)

type partySTOMP struct {
	*client.Client
	headers []string // of every send
	replyTo string
}

func connectSTOMP(t testing.TB, address string) party {
	return &partySTOMP{Client: client.Dial(t, address).Connect()}
}

func (p *partySTOMP) send(destination string, l letter) string {
	headers := append(p.headers, "amqp-message-id:"+l.ID, "correlation-id:"+l.CorrelationID, "type:"+l.Type, "JMSXGroupID:"+l.Group,
		fmt.Sprint("priority:", l.Priority), fmt.Sprint("persistent:", l.Persistent))
	for name, value := range l.Properties {
		headers = append(headers, fmt.Sprint(name, ":", value))
	}
	if l.TTL != 0 {
		headers = append(headers, fmt.Sprint("expiration:", l.TTL))
	}
	switch {
	case l.Bytes != nil:
		p.Send(destination, string(l.Bytes), append(headers, fmt.Sprint("content-length:", len(l.Bytes)))...)
	case l.Map != nil:
		p.Send(destination, toJSON(l.Map), append(headers, "content-type:application/json", "transformation:jms-map-json")...)
	default:
		p.Send(destination, l.Text, append(headers, "content-type:text/plain")...)
	}
	return l.ID
}

func (p *partySTOMP) listen(destination, selector string) {
	p.Subscribe(destination, "selector:"+selector, "ack:client-individual")
}
func (p *partySTOMP) listenForReplies() { p.headers = []string{"reply-to:/temp-queue/replies"} }
func (p *partySTOMP) reply(l letter)    { p.send(p.replyTo, l) }

func (p *partySTOMP) receive() letter {
	f := p.Expect("MESSAGE")
	h := f.Header
	if h["ack"] != "" {
		p.Write("ACK", "", "id:"+h["ack"])
	}
	l := letter{
		Properties: map[string]any{}, ID: h["amqp-message-id"], CorrelationID: h["correlation-id"], Type: h["type"],
		Group: h["JMSXGroupID"], Persistent: h["persistent"] == "true",
	}
	for name, value := range h {
		l.Properties[name] = value
	}
	l.Priority, _ = strconv.Atoi(h["priority"])
	l.TTL, _ = strconv.ParseInt(h["expiration"], 10, 64)
	p.replyTo = h["reply-to"]
	return withBody(l, h["content-type"], []byte(f.Body))
}
