package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

var errPassword = errors.New("the store's password is wrong, or the file is damaged")

func (f File) parsePKCS12(data []byte, withKeys bool) (content, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, f.Password)
	if err == nil {
		return content{trusted: trusted}, nil
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return content{}, errPassword
	}
	if !withKeys { // in a store with a key, the library cannot tell the trusted certificates from those of its chain
		return content{}, fmt.Errorf("it is not a PKCS#12 store of trusted certificates alone (%w): "+
			"make one with keytool -importcert, or give them as PEM", err)
	}
	key, first, others, err := pkcs12.DecodeChain(data, f.Password)
	switch {
	case err == nil:
		return content{keys: []crypto.PrivateKey{key}, chain: append(others, first)}, nil
	case strings.Contains(err.Error(), "exactly one key bag"):
		return content{}, errSeveralKeys
	}
	return content{}, fmt.Errorf("it cannot be read as PKCS#12 (%w): export it again, with an RSA or EC key under the store's password", err)
}

func (f File) parseJKS(data []byte, withKeys bool) (c content, err error) {
	store := jks.New(jks.WithCaseExactAliases(), jks.WithOrderedAliases())
	if err := f.checkJKS(data); err != nil {
		return c, err
	}
	if err := store.Load(bytes.NewReader(data), []byte(f.Password)); err != nil {
		return c, err
	}
	for _, alias := range store.Aliases() {
		if entry, notTrusted := store.GetTrustedCertificateEntry(alias); notTrusted == nil {
			c.trusted, err = appendParsed(c.trusted, entry.Certificate)
		} else if withKeys {
			err = c.addJKSKey(store, alias, cmp.Or(f.KeyPassword, f.Password))
		}
		if err != nil {
			return c, fmt.Errorf("entry %.64q: %w", alias, err)
		}
	}
	return c, nil
}

// checkJKS verifies the digest at the store's end. The library does so only after it has believed every length.
func (f File) checkJKS(data []byte) error {
	if len(f.Password) != utf8.RuneCountInString(f.Password) {
		return errors.New("a JKS store is read only with an ASCII password: convert it with keytool -importkeystore -deststoretype PKCS12")
	}
	digest, end := sha1.New(), max(len(data)-sha1.Size, 0)
	for _, b := range []byte(f.Password) {
		digest.Write([]byte{0, b})
	}
	digest.Write([]byte("Mighty Aphrodite")) // the format's own salt
	if digest.Write(data[:end]); !bytes.Equal(digest.Sum(nil), data[end:]) {
		return errPassword
	}
	return nil
}

func (c *content) addJKSKey(store jks.KeyStore, alias, password string) error {
	entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return errors.New("the key's password is wrong: give it as key_password")
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return errKeyType
	}
	c.keys = append(c.keys, key)
	c.chain, err = appendParsed(c.chain, entry.CertificateChain...)
	return err
}

func appendParsed(list []*x509.Certificate, certificates ...jks.Certificate) ([]*x509.Certificate, error) {
	for _, raw := range certificates {
		certificate, err := x509.ParseCertificate(raw.Content)
		if err != nil {
			return nil, err
		}
		list = append(list, certificate)
	}
	return list, nil
}
