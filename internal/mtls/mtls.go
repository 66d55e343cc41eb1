// Package mtls is mutual TLS between brokers that share a secret.
//
// Both ends derive the same Ed25519 key from the secret and a label (HKDF-SHA-256), present it in a certificate of
// their own making, and accept only a peer that proves to hold it too. So no certificate is managed, the secret
// never crosses the wire, and brokers with different labels cannot be taken for each other.
package mtls

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"strings"
	"unicode/utf8"
)

// Variable is the environment variable that holds the secret.
const Variable = "PABAL_CLUSTER_SECRET"

// MinSecretChars is the least length of a secret. Whoever reaches the port sees the public key, and can try
// guesses against it at leisure.
const MinSecretChars = 32

// ErrSecret is what both ends of a handshake get when their secrets differ.
var ErrSecret = errors.New("the two sides have different secrets; set the same " + Variable + " on both")

// CheckSecret says whether a secret will do. Space around it does not count.
func CheckSecret(secret string) error {
	const remedy = "set it to the same random text on every broker, such as the output of 'openssl rand -hex 32'"
	switch n := utf8.RuneCountInString(strings.TrimSpace(secret)); {
	case n == 0:
		return fmt.Errorf("%s is not set; %s", Variable, remedy)
	case n < MinSecretChars:
		return fmt.Errorf("%s has fewer than %d characters; %s", Variable, MinSecretChars, remedy)
	}
	return nil
}

// Identity secures connections in either direction. It is safe for concurrent use.
type Identity struct {
	config *tls.Config
}

// New derives the identity for one use of a secret. The label is also the ALPN protocol of its connections.
func New(secret, label string) (*Identity, error) {
	if err := CheckSecret(secret); err != nil {
		return nil, err
	}
	seed, err := hkdf.Key(sha256.New, []byte(strings.TrimSpace(secret)), []byte("pabal mutual TLS 1"), label, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &Identity{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		NextProtos:             []string{label},
		SessionTicketsDisabled: true,

		// The key is pinned, which takes the place of names, dates and authorities.
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrSecret
			}
			return nil
		},
	}}, nil
}

// Client secures a connection that was dialled. After an error the connection is closed.
func (i *Identity) Client(ctx context.Context, conn net.Conn) (net.Conn, error) {
	return handshake(ctx, tls.Client(conn, i.config))
}

// Server secures a connection that was accepted. After an error the connection is closed.
func (i *Identity) Server(ctx context.Context, conn net.Conn) (net.Conn, error) {
	return handshake(ctx, tls.Server(conn, i.config))
}

func handshake(ctx context.Context, conn *tls.Conn) (net.Conn, error) {
	err := conn.HandshakeContext(ctx)
	if err == nil {
		return secured{conn}, nil
	}
	_ = conn.NetConn().Close()
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" && op.Err.Error() == "tls: bad certificate" {
		return nil, ErrSecret
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, errors.New("the other side does not speak TLS; check that the address is the one that brokers use among themselves")
	}
	return nil, err
}

// secured is a TLS connection that closes at once. Saying goodbye would wait for a peer that is frozen, and what
// brokers send each other shows by itself whether it is whole.
type secured struct{ *tls.Conn }

func (s secured) Close() error { return s.NetConn().Close() }
