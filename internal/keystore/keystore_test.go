package keystore_test

import (
	"bytes"
	"crypto/x509"
	"reflect"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/pabal-mq/pabal/internal/keystore"
	"github.com/pabal-mq/pabal/test/harness"
)

const password = "s3cret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// javaStore holds each key under the given password, and trusts one certificate.
func javaStore(t *testing.T, keyPassword string, trusted *harness.Certificate, keys ...*harness.Certificate) string {
	store, entry := jks.New(), func(c *harness.Certificate) jks.Certificate {
		return jks.Certificate{Type: "X.509", Content: c.Leaf.Raw}
	}
	errs := []error{store.SetTrustedCertificateEntry("trusted", jks.TrustedCertificateEntry{Certificate: entry(trusted)})}
	for _, c := range keys {
		errs = append(errs, store.SetPrivateKeyEntry(c.Leaf.Subject.CommonName, jks.PrivateKeyEntry{
			PrivateKey: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey)), CertificateChain: []jks.Certificate{entry(c)},
		}, []byte(keyPassword)))
	}
	var file bytes.Buffer
	for _, err := range append(errs, store.Store(&file, []byte(password))) {
		if err != nil {
			t.Fatal(err)
		}
	}
	return file.String()
}

func TestEveryFormOfAKeyStore(t *testing.T) {
	root, stranger := harness.NewCertificate(t, "root", nil), harness.NewCertificate(t, "stranger", nil)
	issuer := harness.NewCertificate(t, "issuer", root)
	c := harness.NewCertificate(t, "broker", issuer)
	clean := c.PEM() + issuer.PEM() + c.KeyPEM()
	others := []*x509.Certificate{stranger.Leaf, issuer.Leaf}
	for name, contents := range map[string][]string{
		"PEM":             {clean},
		"two files":       {c.PEM() + issuer.PEM(), c.KeyPEM()},
		"any order":       {c.KeyPEM() + stranger.PEM() + issuer.PEM() + issuer.PEM() + c.PEM()},
		"BOM and CRLF":    {"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"UTF-16":          {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))},
		"indented":        {"Bag Attributes\n  " + strings.ReplaceAll(clean, "\n", " \n\n  ")},
		"joined":          {strings.TrimSpace(c.PEM()) + issuer.PEM() + "\uFEFF" + strings.TrimSpace(c.KeyPEM())},
		"PKCS#12":         {string(must(pkcs12.Modern.Encode(c.PrivateKey, c.Leaf, others, password)))},
		"PKCS#12, Java 8": {string(must(pkcs12.LegacyRC2.Encode(c.PrivateKey, c.Leaf, others, password)))},
		"JKS":             {javaStore(t, password, issuer, c)},
	} {
		var files []keystore.File
		for _, content := range contents {
			files = append(files, keystore.File{Path: harness.File(t, content), Password: password})
		}
		if pair, err := keystore.KeyPair(files...); err != nil || !reflect.DeepEqual(pair.Certificate, [][]byte{c.Leaf.Raw, issuer.Leaf.Raw}) {
			t.Errorf("%s: got %d certificates, %v; want the broker's and its issuer's", name, len(pair.Certificate), err)
		}
	}
	own := keystore.File{Path: harness.File(t, javaStore(t, "other", issuer, c)), Password: password, KeyPassword: "other"}
	if _, err := keystore.KeyPair(own); err != nil {
		t.Error(err)
	}
}

func TestEveryFormOfATrustStore(t *testing.T) {
	root, own := harness.NewCertificate(t, "root", nil), harness.NewCertificate(t, "own", nil)
	for name, content := range map[string]string{
		"PEM": root.PEM(), "DER": string(root.Leaf.Raw), "JKS with a key": javaStore(t, "other", root, own),
		"PKCS#12": string(must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{root.Leaf}, password))),
	} {
		if pool, err := keystore.Trusted(keystore.File{Path: harness.File(t, content), Password: password}); err != nil || !pool.Equal(root.Pool()) {
			t.Errorf("%s: %v; want only the root trusted", name, err)
		}
	}
	for want, content := range map[string]string{
		"no trusted certificate":     own.KeyPEM(),
		"trusted certificates alone": string(must(pkcs12.Modern.Encode(own.PrivateKey, own.Leaf, []*x509.Certificate{root.Leaf}, password))),
	} {
		if _, err := keystore.Trusted(keystore.File{Path: harness.File(t, content), Password: password}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestWrongKeyStores(t *testing.T) {
	c, other := harness.NewCertificate(t, "broker", nil), harness.NewCertificate(t, "other", nil)
	java, p12 := javaStore(t, password, other, c), string(must(pkcs12.Modern.Encode(c.PrivateKey, c.Leaf, nil, password)))
	for _, wrong := range [][2]string{
		{"", "not a PEM, PKCS#12 or JKS file"},
		{c.PEM(), "no private key"},
		{c.KeyPEM() + other.PEM(), "no certificate for the key"},
		{c.PEM() + c.KeyPEM() + other.KeyPEM(), "several keys"},
		{javaStore(t, password, other, c, other), "several keys"},
		{c.KeyPEM() + other.PEM()[:200] + c.PEM(), "PEM block 2 is cut short"},
		{c.PEM() + strings.ReplaceAll(c.KeyPEM(), "PRIVATE", "ENCRYPTED PRIVATE"), "openssl pkey"},
		{strings.ReplaceAll(c.PEM(), "CERTIFICATE", "CERTIFICATE REQUEST"), "neither a certificate nor a private key"},
		{javaStore(t, "another", other, c), "key_password"},
		{java[:len(java)/2], "or the file is damaged"},
		{p12[:len(p12)/2], "cannot be read as PKCS#12"},
		{string(must(pkcs12.Modern.Encode(c.PrivateKey, c.Leaf, nil, "another"))), "password is wrong"},
		{"\xCE\xCE\xCE\xCE", "JCEKS"},
		{strings.Repeat(" ", 5<<20), "at most 4 MiB"},
	} {
		path := harness.File(t, wrong[0])
		_, err := keystore.KeyPair(keystore.File{Path: path, Password: password})
		if err == nil || !strings.Contains(err.Error(), wrong[1]) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v; want the file's name and %q", err, wrong[1])
		}
	}
}
