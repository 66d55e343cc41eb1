// Package keystore reads the keys and certificates for TLS from PEM, PKCS#12 and JKS files. It goes by a file's content,
// not its name: keytool writes PKCS#12 to a name that ends in .jks too.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const maxFileBytes = 4 << 20

// File is a store, and how to open it.
type File struct {
	Path        string
	Password    string
	KeyPassword string // of the key in a JKS store, if that is another
}

// content is what a store holds. Certificates that come with a key are in its chain, and not trusted.
type content struct {
	keys    []crypto.PrivateKey
	chain   []*x509.Certificate
	trusted []*x509.Certificate
}

// KeyPair returns the one key that some files hold together, with its certificate and those of its issuers.
func KeyPair(files ...File) (tls.Certificate, error) {
	var all content
	for _, f := range files {
		c, err := f.read(true)
		if err != nil {
			return tls.Certificate{}, err
		}
		all.keys, all.chain = append(all.keys, c.keys...), slices.Concat(all.chain, c.chain, c.trusted)
	}
	pair, err := all.pair()
	if err != nil {
		return pair, fmt.Errorf("%q: %w", files[0].Path, err)
	}
	return pair, nil
}

// Trusted returns the certificates that a store trusts.
func Trusted(f File) (*x509.CertPool, error) {
	c, err := f.read(false)
	if err != nil {
		return nil, err
	}
	if len(c.trusted) == 0 {
		return nil, fmt.Errorf("%q holds no trusted certificate: add that of the clients' authority, or each client's own", f.Path)
	}
	pool := x509.NewCertPool()
	for _, certificate := range c.trusted {
		pool.AddCert(certificate)
	}
	return pool, nil
}

func (f File) read(withKeys bool) (c content, err error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return c, err
	}
	if c, err = f.parse(data, withKeys); err != nil {
		return c, fmt.Errorf("%q: %w", f.Path, err)
	}
	return c, nil
}

func (f File) parse(data []byte, withKeys bool) (content, error) {
	switch {
	case len(data) > maxFileBytes:
		return content{}, fmt.Errorf("a store may have at most %d MiB; is this the right file?", maxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("\xFE\xED\xFE\xED")):
		return f.parseJKS(data, withKeys)
	case bytes.HasPrefix(data, []byte("\xCE\xCE\xCE\xCE")):
		return content{}, errors.New("JCEKS is not read: convert it with keytool -importkeystore -deststoretype PKCS12")
	case len(data) < 2 || data[0] != 0x30 || data[1] < 0x80: // not an ASN.1 sequence of some length
		return parsePEM(data)
	}
	if certificates, err := x509.ParseCertificates(data); err == nil { // as from keytool -exportcert
		return content{trusted: certificates}, nil
	}
	return f.parsePKCS12(data, withKeys)
}

var errSeveralKeys = errors.New("it holds several keys: copy the broker's to a store of its own, as keytool -importkeystore -srcalias does")

// pair puts the key's certificate first and then each one's issuer, whatever their order in the files.
func (c content) pair() (pair tls.Certificate, err error) {
	if len(c.keys) > 1 {
		return pair, errSeveralKeys
	}
	if len(c.keys) == 0 {
		return pair, errors.New("it holds no private key: give the broker's key store, or name the key's own PEM file as key_file")
	}
	signer, ok := c.keys[0].(crypto.Signer)
	if !ok {
		return pair, errKeyType
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool }) // as all of the standard library's are
	i := slices.IndexFunc(c.chain, func(x *x509.Certificate) bool { return public.Equal(x.PublicKey) })
	if i < 0 {
		return pair, errors.New("it holds no certificate for the key: give the one that was issued for it")
	}
	pair.PrivateKey, pair.Leaf = signer, c.chain[i]
	for i >= 0 {
		last := c.chain[i]
		pair.Certificate, c.chain = append(pair.Certificate, last.Raw), slices.DeleteFunc(c.chain, last.Equal)
		i = slices.IndexFunc(c.chain, func(x *x509.Certificate) bool { return last.CheckSignatureFrom(x) == nil })
	}
	return pair, nil
}

var errKeyType = errors.New("its key cannot be used for TLS: make an RSA, EC or Ed25519 one, as keytool -keyalg RSA does")
