package keystore

import "testing"

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n", "-----BEGIN EC PRIVATE KEY-----\r\n",
		"\xFE\xED\xFE\xED\x00\x00\x00\x02\xFF\xFF\xFF\xFF", "\x30\x81\x80\x02\x01\x03", "\xFF\xFE-\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := (File{}).parse(data, true); err == nil {
			if pair, err := c.pair(); err == nil && len(pair.Certificate) == 0 {
				t.Error("a key without a certificate was taken")
			}
		}
	})
}
