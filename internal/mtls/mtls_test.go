package mtls

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

const secret = "0123456789abcdef0123456789abcdef"

func identity(t *testing.T, secret, label string) *Identity {
	t.Helper()
	i, err := New(secret, label)
	if err != nil {
		t.Fatal(err)
	}
	return i
}

type tapped struct {
	net.Conn
	seen *bytes.Buffer
}

func (c tapped) Read(p []byte) (int, error) { return io.TeeReader(c.Conn, c.seen).Read(p) }

// meet has a client send a text to a server, and returns what crossed the wire that way.
func meet(t *testing.T, client func(net.Conn) (net.Conn, error), server *Identity) (wire []byte, clientErr, serverErr error) {
	t.Helper()
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	done := make(chan error, 1)
	go func() {
		conn, err := net.Dial("tcp", port.Addr().String())
		if err == nil {
			defer conn.Close()
			if conn, err = client(conn); err == nil {
				_, err = io.WriteString(conn, "a message")
			}
		}
		done <- err
	}()
	raw, err := port.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	var seen bytes.Buffer
	conn, serverErr := server.Server(t.Context(), tapped{raw, &seen})
	if serverErr == nil {
		if text, _ := io.ReadAll(conn); string(text) != "a message" {
			t.Errorf("the server read %q", text)
		}
	}
	return seen.Bytes(), <-done, serverErr
}

func as(t *testing.T, i *Identity) func(net.Conn) (net.Conn, error) {
	return func(conn net.Conn) (net.Conn, error) { return i.Client(t.Context(), conn) }
}

func TestTheSameSecretConnectsAndNothingIsInTheClear(t *testing.T) {
	wire, clientErr, serverErr := meet(t, as(t, identity(t, secret+"\r\n", "a")), identity(t, secret, "a"))
	if clientErr != nil || serverErr != nil || bytes.Contains(wire, []byte(secret)) || bytes.Contains(wire, []byte("a message")) {
		t.Fatalf("the client got %v, the server %v, and the wire has %q", clientErr, serverErr, wire)
	}
}

func TestBothSidesLearnThatTheSecretsDiffer(t *testing.T) {
	_, clientErr, serverErr := meet(t, as(t, identity(t, secret+"x", "a")), identity(t, secret, "a"))
	if !errors.Is(clientErr, ErrSecret) || !errors.Is(serverErr, ErrSecret) {
		t.Fatalf("the client got %v, and the server %v", clientErr, serverErr)
	}
}

func TestAServerRefusesWhoeverLacksItsKey(t *testing.T) {
	server := identity(t, secret, "a")
	own, other := server.config.Certificates[0], identity(t, secret, "b").config.Certificates[0]
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate":               nil,
		"that of another label":        {other},
		"its own, but without the key": {{Certificate: own.Certificate, PrivateKey: other.PrivateKey}},
	} {
		_, _, err := meet(t, func(conn net.Conn) (net.Conn, error) {
			return tls.Client(conn, &tls.Config{InsecureSkipVerify: true, Certificates: certificates}), nil
		}, server)
		if err == nil {
			t.Errorf("a client with %s was let in", name)
		}
	}
	if _, _, err := meet(t, func(conn net.Conn) (net.Conn, error) { return conn, nil }, server); err == nil || !strings.Contains(err.Error(), "does not speak TLS") {
		t.Errorf("a client without TLS gave %v", err)
	}
}

func TestAWeakSecretIsRefusedAndNotShown(t *testing.T) {
	for weak, want := range map[string]string{"": "is not set", secret[1:] + "  ": "fewer than 32", strings.Repeat("비밀", 15): "fewer than 32"} {
		if _, err := New(weak, "a"); err == nil || !strings.Contains(err.Error(), want) || weak != "" && strings.Contains(err.Error(), weak[:6]) {
			t.Errorf("%q gave %v", weak, err)
		}
	}
}
