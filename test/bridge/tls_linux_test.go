package bridge_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

func TestTLSNeedsATrustedCertificate(t *testing.T) {
	certificate := harness.NewCertificate(t, "old", nil)
	pem := harness.File(t, certificate.PEM())
	old := harness.Spawn(t, "[[listener]]\nname = 'plain'\naddress = '127.0.0.1:0'", fmt.Sprintf(
		"[[listener]]\nname = 'secure'\naddress = '127.0.0.1:0'\nkey_store = %q\nkey_file = %q", pem, harness.File(t, certificate.KeyPEM())))
	p := spawn(t)
	for _, scheme := range []string{"amqps://", "ssl://"} {
		fill(t, old.Addr(), "q", 1)
		for _, trust := range [][2]string{{os.DevNull, "unknown authority"}, {pem, "moved 1 message"}} {
			t.Setenv("SSL_CERT_FILE", trust[0])
			output, _ := p.command("migrate", "--from", scheme+old.Addrs()[1], "q")
			says(t, output, trust[1])
		}
	}
}
