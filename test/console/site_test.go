// Package console tests the web console, its explanations and its metrics from outside, with real clients. The tests
// that need Chromium, Java or promtool take the tag interop.
package console

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/admin/httpapi"
	"github.com/pabal-mq/pabal/test/harness"
)

const users = `
[[user]]
name = "ops"
password = "secret"
access = "admin"

[[user]]
name = "grafana"
password = "secret"
access = "monitor"

[[user]]
name = "shop"
password = "secret"
permissions = [{ pattern = "orders.#", allow = ["send", "consume"] }]
`

// site is a broker that has those users.
type site struct {
	*harness.Broker
	t *testing.T
}

func start(t *testing.T, toml ...string) *site {
	t.Parallel()
	return &site{harness.Start(t, append(toml, users)...), t}
}

func (s *site) url(path string) string { return "http://" + s.Addr() + path }

func (s *site) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func call[Request, Result any](s *site, op admin.Op[Request, Result], request Request) Result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	result, err := op.Do(ctx, &httpapi.Client{URL: s.url(""), User: "ops", Password: "secret", Transport: http.DefaultTransport}, request)
	s.ok(err)
	return result
}

func (s *site) queue(name string) admin.QueueDetail {
	s.t.Helper()
	return call(s, admin.GetQueue, admin.Named{Name: name})
}

func (s *site) awaitReady(name string, ready int64) {
	s.t.Helper()
	harness.Eventually(s.t, "the messages of "+name, func() bool { return s.queue(name).Ready == ready })
}

// client is an AMQP 0-9-1 application, on a connection of its own.
type client struct {
	*site
	*amqp.Channel
}

func (s *site) connect(name string) client {
	s.t.Helper()
	conn, err := amqp.DialConfig("amqp://ops:secret@"+s.Addr(), amqp.Config{Properties: amqp.Table{"connection_name": name}})
	s.ok(err)
	// An orderly close would wait for the sends that a test has left blocked.
	s.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	s.ok(err)
	return client{s, ch}
}

func (c client) declare(name string, arguments amqp.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(name, true, false, false, false, arguments)
	c.ok(err)
}

func order() amqp.Publishing {
	return amqp.Publishing{
		DeliveryMode: amqp.Persistent, ContentType: "application/json", CorrelationId: "checkout-5521",
		Headers: amqp.Table{"region": "EU", "amount": int32(250)},
		Body:    []byte(`{"order":5521,"customer":"c-17","lines":[{"sku":"TEA-200","count":2}],"total":250}`),
	}
}

func (c client) send(queue string, count int) {
	c.t.Helper()
	for range count {
		c.ok(c.Publish("", queue, false, false, order()))
	}
}

func (c client) consume(queue, tag string, prefetch int) <-chan amqp.Delivery {
	c.t.Helper()
	c.ok(c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, tag, false, false, false, false, nil)
	c.ok(err)
	return deliveries
}

// reject makes dead letters that come from a queue.
func (c client) reject(queue, deadLetters string, count int) {
	c.t.Helper()
	c.declare(deadLetters, nil)
	before := c.queue(deadLetters).Ready
	c.declare(queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": deadLetters})
	c.send(queue, count)
	deliveries := c.consume(queue, "picky", count)
	for range count {
		c.ok(c.next(deliveries).Reject(false))
	}
	c.ok(c.Cancel("picky", false))
	c.awaitReady(deadLetters, before+int64(count))
}

// next waits for a delivery.
func (s *site) next(deliveries <-chan amqp.Delivery) amqp.Delivery {
	s.t.Helper()
	select {
	case d := <-deliveries:
		return d
	case <-time.After(harness.Patience):
		s.t.Fatal("no delivery came")
		return amqp.Delivery{}
	}
}

// visitor is a browser without JavaScript.
type visitor struct {
	*site
	http   *http.Client
	header http.Header
}

// page is an answer, after its redirections.
type page struct {
	t      *testing.T
	status int
	path   string
	header http.Header
	html   string
}

func (s *site) stranger() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Jar: jar, Timeout: harness.Patience}, http.Header{}}
}

func (s *site) login(user string) visitor {
	s.t.Helper()
	v := s.stranger()
	v.post("/login", "user", user, "password", "secret").is(http.StatusOK, "/")
	return v
}

func (v visitor) get(path string) page {
	v.t.Helper()
	return v.do(http.MethodGet, path, nil)
}

func (v visitor) post(path string, fields ...string) page {
	v.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.do(http.MethodPost, path, strings.NewReader(form.Encode()))
}

func (v visitor) do(method, path string, body io.Reader) page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url(path), body)
	v.ok(err)
	request.Header, request.Host = v.header.Clone(), v.header.Get("Host")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.http.Do(request)
	v.ok(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	v.ok(err)
	return page{v.t, response.StatusCode, response.Request.URL.EscapedPath(), response.Header, string(text)}
}

var tag = regexp.MustCompile(`<[^>]*>`)

func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(p.html, ""))), " ")
}

func (p page) is(status int, path string) page {
	p.t.Helper()
	if p.status != status || p.path != path {
		p.t.Fatalf("got %d at %s, not %d at %s: %s", p.status, p.path, status, path, p.text())
	}
	return p
}

func (p page) says(parts ...string) page {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(p.text(), part) {
			p.t.Errorf("%s does not say %q: %s", p.path, part, p.text())
		}
	}
	return p
}

func (p page) omits(part string) page {
	p.t.Helper()
	if strings.Contains(p.text(), part) {
		p.t.Errorf("%s says %q: %s", p.path, part, p.text())
	}
	return p
}

var anchor = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)"`)

func (p page) links() (paths []string) {
	for _, match := range anchor.FindAllStringSubmatch(p.html, -1) {
		paths = append(paths, html.UnescapeString(match[1]))
	}
	return paths
}
