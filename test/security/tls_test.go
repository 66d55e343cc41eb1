package security

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/stomp/client"
)

const certified = `
	[[user]]
	name = "card"
	certificate = "CN=card"
	access = "monitor"
	roles = ["app"]
`

// secured is a broker whose third listener has TLS, with certificates from one authority.
type secured struct {
	*harness.Process
	authority            *harness.Certificate
	keyStore, trustStore string
	addr, toml           string
}

func secure(t *testing.T, clientCertificate string) *secured {
	s := &secured{authority: harness.NewCertificate(t, "authority", nil)}
	own := harness.NewCertificate(t, "first", s.authority)
	s.keyStore, s.trustStore = harness.File(t, own.PEM()+own.KeyPEM()), harness.File(t, s.authority.PEM())
	s.toml = users + certified + fmt.Sprintf(`
		[[listener]]
		name = "secure"
		address = "127.0.0.1:0"
		key_store = %q
		trust_store = %q
		client_certificate = %q`, s.keyStore, s.trustStore, clientCertificate)
	s.Process = harness.Spawn(t, s.toml)
	s.addr = s.Addrs()[2]
	return s
}

// client presents a certificate, if there is one, whichever authorities the broker asks for.
func (s *secured) client(own *harness.Certificate) *tls.Config {
	c := &tls.Config{RootCAs: s.authority.Pool()}
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return c
}

func TestACertificateIsAnIdentityInEveryProtocol(t *testing.T) {
	s := secure(t, "optional")
	card := s.client(harness.NewCertificate(t, "card", s.authority))

	conn := connect(t, s.addr, card, &amqp.ExternalAuth{})
	check(t, publish(channel(t, conn), "", "app.queue", amqp.Publishing{Body: []byte(strings.Repeat("x", 1<<20)), UserId: "card"}))
	expect(t, "another queue", publish(channel(t, conn), "", "other", amqp.Publishing{}), "refused for user 'card'")

	socket, err := tls.Dial("tcp", s.addr, card)
	check(t, err)
	stomp := client.New(t, socket).Connect()
	stomp.Subscribe("/queue/app.queue")
	stomp.Receive(strings.Repeat("x", 1<<20))

	for want, config := range map[int]*tls.Config{http.StatusOK: card, http.StatusUnauthorized: s.client(nil)} {
		browser := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := browser.Get("https://" + s.addr + "/api/v1/overview")
		check(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("the API answers %s; want %d", response.Status, want)
		}
	}
}

func TestWhoIsRefusedAtATLSPort(t *testing.T) {
	s := secure(t, "optional")
	unknown := s.client(harness.NewCertificate(t, "right", s.authority))
	connect(t, s.addr, s.client(nil), as("right"))
	connect(t, s.addr, unknown, as("right"))
	expect(t, "a certificate that no user has", errOf(dial(t, s.addr, unknown, &amqp.ExternalAuth{})), "SASL could not negotiate")

	refused := func(secure *tls.Config, why string) {
		t.Helper()
		if errOf(dial(t, s.addr, secure, as("right"))) == nil {
			t.Errorf("a client was let in; want %q", why)
		}
		logs(t, s.Process, why)
	}
	refused(nil, "the client does not speak TLS")
	refused(s.client(harness.NewCertificate(t, "card", nil)), "signed by unknown authority")
	s.Reload(strings.Replace(s.toml, "optional", "required", 1))
	refused(s.client(nil), "didn't provide a certificate")
}

func TestCertificatesAreReloadedWithoutDroppingConnections(t *testing.T) {
	s := secure(t, "required")
	card := s.client(harness.NewCertificate(t, "card", s.authority))
	card.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	shows := func(client *tls.Config, want string) *amqp.Connection {
		t.Helper()
		conn := connect(t, s.addr, client, &amqp.ExternalAuth{})
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
			t.Errorf("the broker shows the certificate %q; want %q", got, want)
		}
		return conn
	}
	old := shows(card, "first")

	second, successor := harness.NewCertificate(t, "second", s.authority), harness.NewCertificate(t, "successor", nil)
	check(t, os.WriteFile(s.trustStore, []byte(successor.PEM()), 0o600))
	check(t, os.WriteFile(s.keyStore, []byte(second.PEM()), 0o600))
	if s.Reload(s.toml) {
		t.Fatal("a key store without a key was accepted")
	}
	if !shows(card, "first").ConnectionState().DidResume {
		t.Error("the session was not resumed")
	}

	check(t, os.WriteFile(s.keyStore, []byte(second.PEM()+second.KeyPEM()), 0o600))
	if !s.Reload(s.toml) {
		t.Fatal("the new stores were refused")
	}
	shows(s.client(harness.NewCertificate(t, "card", successor)), "second")
	if errOf(dial(t, s.addr, card, &amqp.ExternalAuth{})) == nil {
		t.Error("a client of the former authority has resumed its session")
	}
	check(t, publish(channel(t, old), "", "app.queue", amqp.Publishing{}))

	silent, err := net.Dial("tcp", s.addr)
	check(t, err)
	defer silent.Close()
	s.Stop()
}

func TestAListenerTakesNoMoreThanItsLimit(t *testing.T) {
	p := harness.Spawn(t, users, "max_connections = 1")
	addr := p.Addrs()[1]
	admitted := func() bool { return errOf(dial(t, addr, nil, as("right"))) == nil }
	first := connect(t, addr, nil, as("right"))
	if admitted() {
		t.Fatal("a second connection was let in")
	}
	logs(t, p, "listener=open max_connections=1")
	connect(t, p.Addr(), nil, as("right"))
	check(t, first.Close())
	harness.Eventually(t, "the place to be free", admitted)

	if p.Reload(users, "max_connections = 2"); !admitted() || admitted() {
		t.Error("the new limit is not in force")
	}
	p.Reload(users, "[[listener]]\nname = 'new'\naddress = '127.0.0.1:0'")
	logs(t, p, "change only at a restart")
}
