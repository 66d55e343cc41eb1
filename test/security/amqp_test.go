package security

import (
	"cmp"
	"crypto/tls"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// dial uses TLS if there is a configuration for it.
func dial(t *testing.T, addr string, secure *tls.Config, login amqp.Authentication) (*amqp.Connection, error) {
	url := "amqp://" + addr
	if secure != nil {
		url = "amqps://" + addr
	}
	conn, err := amqp.DialConfig(url, amqp.Config{SASL: []amqp.Authentication{login}, TLSClientConfig: secure})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func as(user string) amqp.Authentication {
	return &amqp.PlainAuth{Username: user, Password: user + "'s"}
}

func connect(t *testing.T, addr string, secure *tls.Config, login amqp.Authentication) *amqp.Connection {
	t.Helper()
	conn, err := dial(t, addr, secure, login)
	check(t, err)
	return conn
}

func channel(t *testing.T, conn *amqp.Connection) *amqp.Channel {
	t.Helper()
	ch, err := conn.Channel()
	check(t, err)
	return ch
}

func errOf[T any](_ T, err error) error { return err }

// publish returns the error with which the broker closes the channel, if it does not confirm.
func publish(ch *amqp.Channel, exchange, key string, m amqp.Publishing) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	if err != nil || confirmation.Wait() {
		return err
	}
	return <-closed
}

var amqpOperations = map[string]func(*amqp.Channel) error{
	"publish to a queue":     func(ch *amqp.Channel) error { return publish(ch, "", "app.queue", amqp.Publishing{}) },
	"publish to a topic":     func(ch *amqp.Channel) error { return publish(ch, "amq.topic", "app.topic", amqp.Publishing{}) },
	"publish to an exchange": func(ch *amqp.Channel) error { return publish(ch, "app.exchange", "", amqp.Publishing{}) },
	"publish a blind copy": func(ch *amqp.Channel) error {
		return publish(ch, "", "amq.gen-gone", amqp.Publishing{Headers: amqp.Table{"BCC": []any{"app.queue"}}})
	},
	"consume": func(ch *amqp.Channel) error {
		return errOf(ch.Consume("app.queue", "", false, false, false, false, nil))
	},
	"get": func(ch *amqp.Channel) error {
		_, _, err := ch.Get("app.queue", true)
		return err
	},
	"declare": func(ch *amqp.Channel) error { return errOf(ch.QueueDeclare("app.new", true, false, false, false, nil)) },
	"inspect": func(ch *amqp.Channel) error {
		return errOf(ch.QueueDeclarePassive("app.queue", true, false, false, false, nil))
	},
	"purge":  func(ch *amqp.Channel) error { return errOf(ch.QueuePurge("app.queue", false)) },
	"delete": func(ch *amqp.Channel) error { return errOf(ch.QueueDelete("app.new", false, false, false)) },
	"dead-letter": func(ch *amqp.Channel) error {
		return errOf(ch.QueueDeclare("", false, false, true, false, amqp.Table{"x-dead-letter-exchange": "app.exchange"}))
	},
	"bind":   func(ch *amqp.Channel) error { return ch.QueueBind("app.queue", "", "app.exchange", false, nil) },
	"unbind": func(ch *amqp.Channel) error { return ch.QueueUnbind("app.queue", "", "app.exchange", nil) },
	"subscribe": func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclare("", false, false, true, false, nil)
		return cmp.Or(err, ch.QueueBind(q.Name, "app.#", "amq.topic", false, nil))
	},
	"declare an exchange": func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare("app.new", "fanout", true, false, false, false, nil)
	},
	"inspect an exchange": func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive("app.exchange", "direct", true, false, false, false, nil)
	},
	"bind an exchange":   func(ch *amqp.Channel) error { return ch.ExchangeBind("app.exchange", "app.#", "amq.topic", false, nil) },
	"delete an exchange": func(ch *amqp.Channel) error { return ch.ExchangeDelete("app.new", false, false) },
}

func TestAMQP(t *testing.T) {
	asEveryCaller(t, func(t *testing.T, c caller, addr string) {
		conn, err := dial(t, addr, nil, &amqp.PlainAuth{Username: c.user, Password: c.password})
		if c.refusal == "login refused" {
			expect(t, "login", err, "(403)") // the client keeps the broker's words to itself
			return
		}
		check(t, err)
		for name, operation := range amqpOperations {
			err := operation(channel(t, conn))
			if expect(t, name, err, c.refusal); err != nil {
				expect(t, name, err, "(403)")
			}
		}
	})
}

func TestRequestsAreAnsweredWithoutRulesForReplies(t *testing.T) {
	p := harness.Spawn(t, users)
	asker, replier := channel(t, connect(t, p.Addr(), nil, as("right"))), channel(t, connect(t, p.Addr(), nil, as("replier")))
	requests, err := replier.Consume("app.requests", "", true, false, false, false, nil)
	check(t, err)
	own, err := asker.QueueDeclare("", false, true, true, false, nil)
	check(t, err)
	for _, replyTo := range []string{own.Name, "amq.rabbitmq.reply-to"} {
		replies, err := asker.Consume(replyTo, "", true, false, false, false, nil)
		check(t, err)
		check(t, publish(asker, "", "app.requests", amqp.Publishing{ReplyTo: replyTo}))
		check(t, publish(replier, "", (<-requests).ReplyTo, amqp.Publishing{Body: []byte("reply")}))
		if reply := <-replies; string(reply.Body) != "reply" {
			t.Errorf("through %s: got %q", replyTo, reply.Body)
		}
	}
}

func TestAReloadReachesOpenConnections(t *testing.T) {
	p := harness.Spawn(t, users)
	right, wrong := connect(t, p.Addr(), nil, as("right")), connect(t, p.Addr(), nil, as("wrong"))
	closed := right.NotifyClose(make(chan *amqp.Error, 1))
	changed := strings.NewReplacer(`name = "right"`, `name = "renamed"`, `except = ["app.>"]`, `except = ["app.exchange"]`).Replace(users)
	send := func() error { return publish(channel(t, wrong), "", "app.queue", amqp.Publishing{}) }

	check(t, errOf(channel(t, wrong).QueueDeclare("transient", false, false, false, false, nil)))
	for _, flaw := range []string{"[[user]]\nname = 'x'\nroles = ['missing']", "[[queue]]\nname = 'transient'"} {
		if p.Reload(changed, flaw) {
			t.Fatalf("a file with %q was accepted", flaw)
		}
		expect(t, "after a bad file", send(), "refused for user")
		channel(t, right)
	}

	if !p.Reload(changed) {
		t.Fatal("the file was refused")
	}
	expect(t, "with the new permission", send(), "")
	expect(t, "the removed user's connection", <-closed, "the user 'right' no longer exists")
}

func TestTheFirstUserEndsGuestAccess(t *testing.T) {
	p := harness.Spawn(t)
	guest := &amqp.PlainAuth{Username: "guest", Password: "guest"}
	closed := connect(t, p.Addr(), nil, guest).NotifyClose(make(chan *amqp.Error, 1))
	p.Reload(`vhost = [{name = "other"}]`, `user = [{name = "u", password = "u's", permissions = [{pattern = ">", allow = "all"}]}]`)
	expect(t, "the guest's connection", <-closed, "'guest' no longer exists")
	expect(t, "a new guest", errOf(dial(t, p.Addr(), nil, guest)), "(403)")
	expect(t, "another virtual host", errOf(dial(t, p.Addr()+"/other", nil, as("u"))), "no permission in the virtual host")
	connect(t, p.Addr(), nil, as("u"))
}
