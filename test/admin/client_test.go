// Package admin_test uses the HTTP API as its clients do.
package admin_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/admin/httpapi"
	"github.com/pabal-mq/pabal/test/harness"
)

// api is a client that fails its test at an error.
type api struct {
	*testing.T
	*httpapi.Client
}

func connect(t *testing.T, address string) api {
	return api{t, &httpapi.Client{URL: "http://" + address, Transport: &http.Transport{DisableKeepAlives: true}}}
}

func start(t *testing.T, toml ...string) (api, *harness.Broker) {
	t.Parallel()
	b := harness.Start(t, toml...)
	return connect(t, b.Addr()), b
}

func (a api) as(user, password string) api {
	c := *a.Client
	c.User, c.Password = user, password
	return api{a.T, &c}
}

func do[Request, Result any](a api, op admin.Op[Request, Result], request Request) Result {
	a.Helper()
	result, err := op.Do(a.Context(), a, request)
	a.ok(err)
	return result
}

func (a api) ok(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// raw sends a request as it is written, with headers whose names and values alternate.
func (a api) raw(route, body string, headers ...string) (status int, answer string) {
	a.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(a.Context(), method, a.URL+path, strings.NewReader(body))
	a.ok(err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if r.Host = r.Header.Get("Host"); a.User != "" {
		r.SetBasicAuth(a.User, a.Password)
	}
	response, err := a.Transport.RoundTrip(r)
	a.ok(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	a.ok(err)
	return response.StatusCode, string(text)
}

func (a api) channel(url string, config amqp.Config) (*amqp.Connection, *amqp.Channel) {
	a.Helper()
	conn, err := amqp.DialConfig(url, config)
	a.ok(err)
	a.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	a.ok(err)
	return conn, ch
}

func equal[T comparable](a api, what string, got, want T) {
	a.Helper()
	if got != want {
		a.Errorf("%s: got %v; want %v", what, got, want)
	}
}
