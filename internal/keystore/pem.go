package keystore

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parsePEM takes every certificate for trusted. It is stricter than pem.Decode, which passes over a damaged block.
func parsePEM(data []byte) (c content, err error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return c, err
	}
	var trimmed []byte
	for _, line := range bytes.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' || r == '\uFEFF' }) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	const begin = "-----BEGIN "
	parts := bytes.Split(trimmed, []byte(begin))[1:]
	if len(parts) == 0 {
		return c, errors.New("it is not a PEM, PKCS#12 or JKS file")
	}
	for i, part := range parts {
		block, _ := pem.Decode(append([]byte(begin), part...))
		if block == nil {
			return c, fmt.Errorf("PEM block %d is cut short or damaged: copy it again, from its BEGIN line to its END line", i+1)
		}
		if err := c.add(block); err != nil {
			return c, fmt.Errorf("PEM block %d: %w", i+1, err)
		}
	}
	return c, nil
}

func (c *content) add(block *pem.Block) (err error) {
	var key any
	switch kind := block.Type; {
	case kind == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "":
		return errors.New("an encrypted key is not read: decrypt it with openssl pkey, or put it in a PKCS#12 store")
	case kind == "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		c.trusted = append(c.trusted, certificate)
		return err
	case kind == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case kind == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case kind == "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case kind == "EC PARAMETERS" || kind == "DH PARAMETERS": // OpenSSL writes them beside a key
		return nil
	default:
		return fmt.Errorf("%.40q is neither a certificate nor a private key: take it out", kind)
	}
	c.keys = append(c.keys, key)
	return err
}
