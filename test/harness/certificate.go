package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a key and its certificate, which is good for a client, a server on loopback and an authority.
type Certificate struct{ tls.Certificate }

// NewCertificate makes one with a common name. It signs itself if the issuer is nil.
func NewCertificate(t testing.TB, name string, issuer *Certificate) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, "making a key", err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &Certificate{tls.Certificate{PrivateKey: key, Leaf: template}}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	check(t, "making a certificate", err)
	leaf, err := x509.ParseCertificate(raw)
	check(t, "reading a certificate", err)
	return &Certificate{tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: leaf}}
}

// PEM returns the certificate.
func (c *Certificate) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw}))
}

// KeyPEM returns the key.
func (c *Certificate) KeyPEM() string {
	raw, _ := x509.MarshalPKCS8PrivateKey(c.PrivateKey) // it knows this type of key
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: raw}))
}

// Pool returns a pool that trusts the certificate.
func (c *Certificate) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.Leaf)
	return pool
}

// File writes a temporary file, and returns its path.
func File(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, "writing a file", os.WriteFile(path, []byte(content), 0o600))
	return path
}
