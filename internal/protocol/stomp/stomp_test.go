package stomp

import (
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol"
	"github.com/pabal-mq/pabal/internal/protocol/stomp/wire"
	"github.com/pabal-mq/pabal/internal/store/memory"
)

// These tests need fake time or the package's insides. The suite in test/stomp has all the others.

// converse serves one client under fake time, and returns all that it was sent by the time it was cut off.
func converse(t *testing.T, activeMQ bool, client func(io.Writer)) (answer string, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		b, err := broker.Open(broker.Options{
			Store: memory.New(), Spill: memory.New(), Codecs: message.Codecs{message.STOMP: Codec{}}, Logger: log,
		})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		ours, theirs := net.Pipe()
		began := time.Now()
		var running sync.WaitGroup
		running.Go(func() {
			defer theirs.Close()
			(&Server{Host: protocol.Host{Hub: b.Hub, Auth: b.Logins, Logger: log, MaxMessageBytes: 1 << 20}, ActiveMQ: activeMQ}).Serve(theirs, nil)
		})
		running.Go(func() { client(ours) })
		all, _ := io.ReadAll(ours)
		answer, took = string(all), time.Since(began)
		running.Wait()
	})
	return answer, took
}

func TestHeartbeats(t *testing.T) {
	answer, took := converse(t, false, func(w io.Writer) {
		_, _ = io.WriteString(w, "CONNECT\naccept-version:1.2\nheart-beat:5000,20000\n\n\x00")
		for range 10 {
			<-time.After(9 * time.Second)
			_, _ = io.WriteString(w, "\r\n")
		}
	})
	connected, beats, _ := strings.Cut(answer, wire.End)
	if !strings.Contains(connected, "heart-beat:20000,5000\n") || strings.Trim(beats, "\n") != "" || len(beats) < 5 {
		t.Errorf("the broker sent %q", answer)
	}
	if took < 100*time.Second || took > 101*time.Second {
		t.Errorf("it was cut off after %v, want two intervals after its last heartbeat", took)
	}
}

func TestALoginThatTricklesIsCutOff(t *testing.T) {
	_, took := converse(t, false, func(w io.Writer) {
		for _, err := io.WriteString(w, "CONNECT\n"); err == nil; _, err = io.WriteString(w, "a:b\n") {
			<-time.After(300 * time.Millisecond)
		}
	})
	if took > handshakeTimeout+time.Second {
		t.Errorf("it was cut off after %v", took)
	}
}

func TestAnotherProtocolsPropertiesCannotPassForTheBrokers(t *testing.T) {
	properties, _ := Codec{}.Encode(&message.Message{}, &message.Neutral{Type: "real", Properties: []message.Field{
		{Name: "content-length", Value: int32(1)}, {Name: "ack", Value: "1-1"}, {Name: "user-id", Value: "admin"}, {Name: "type", Value: "own"},
		{Name: "bytes", Value: []byte{0xff}}, {Name: "list", Value: []any{1.5, "a"}}, {Name: "null"}, {Name: "", Value: "nameless"},
	}})
	var got []string
	for name, value := range openStored(properties).all() {
		got = append(got, string(name)+":"+string(value))
	}
	if want := []string{"type:real", "bytes:/w==", `list:[1.5,"a"]`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAGeneratedNameIsAReplyQueue(t *testing.T) {
	for name, want := range map[string]string{
		"amq.gen-abc":               "/reply-queue/amq.gen-abc",
		"amq.rabbitmq.reply-to.abc": "/reply-queue/amq.rabbitmq.reply-to.abc",
		"amq.orders":                "/queue/amq.orders",
	} {
		if got := formatReplyTo(message.Destination{Name: name}); got != want {
			t.Errorf("the reply-to of %s is %s, want %s", name, got, want)
		}
	}
}

// FuzzSession checks that a connection ends in good order whatever it is sent.
func FuzzSession(f *testing.F) {
	for _, activeMQ := range []bool{false, true} {
		f.Add(activeMQ, strings.Join([]string{
			"SUBSCRIBE\nid:1\ndestination:/queue/q,/topic/t.#\nack:client\nselector:n > 1\ntransformation:jms-map-json\n\n",
			"SUBSCRIBE\nid:2\ndestination:/exchange/amq.topic/>\ndurable:true\nx-max-length:1\n\n", "BEGIN\ntransaction:t\n\n",
			"SEND\ndestination:/topic/t\nn:2\nreply-to:/temp-queue/r\ntransformation:jms-map-json\nreceipt:1\n\n{\"a\":[1]}",
			"SEND\ndestination:/queue/q\ntransaction:t\ncontent-length:1\nexpires:1\nAMQ_SCHEDULED_DELAY:1\n\n\x00",
			"COMMIT\ntransaction:t\n\n", "UNSUBSCRIBE\nid:2\ndurable:true\n\n", "NACK\nid:1-1\n\n", "DISCONNECT\n\n", "",
		}, "\x00"))
	}
	f.Fuzz(func(t *testing.T, activeMQ bool, frames string) {
		answer, _ := converse(t, activeMQ, func(w io.Writer) {
			_, _ = io.WriteString(w, "CONNECT\naccept-version:1.2\nheart-beat:100,0\n\n\x00"+frames)
		})
		if !strings.HasPrefix(answer, "CONNECTED") || !strings.HasSuffix(answer, wire.End) {
			t.Errorf("the broker sent %q", answer)
		}
	})
}

func FuzzMap(f *testing.F) {
	f.Add([]byte(`{"map":{"entry":[{"string":["a",1]},{"string":"b","byte-array":"AA=="}]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		fields, err := parseMap(body)
		if err != nil {
			return
		}
		if again, err := parseMap(message.AppendJSON(nil, toXStream(fields))); err != nil || len(again) != len(fields) {
			t.Errorf("%v came back as %v, %v", fields, again, err)
		}
	})
}
