//go:build interop

package importer

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

var (
	fixedPort = regexp.MustCompile(`(?m)^(address = "127.0.0.1):\d+"`)
	allPassed = regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`)
)

// TestJava gives each client's own JNDI provider the file that pabal jndi prints, for a broker of its own.
func TestJava(t *testing.T) {
	dir := t.TempDir()
	for _, options := range []string{
		"-genkeypair -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1 -keystore broker.jks -storetype JKS -keypass hunter2-keys",
		"-exportcert -keystore broker.jks -file broker.der",
		"-importcert -keystore trusted.p12 -file broker.der",
	} {
		harness.Run(t, dir, nil, "keytool", strings.Fields(options+" -alias broker -noprompt -storepass hunter2-keys")...)
	}
	configurations := map[string]string{
		"jeus":  convert(t, "jeus6", nil, "/etc/shop", dir),
		"jboss": convert(t, "eap6", []string{"--profile", "full-ha"}),
	}
	for origin, toml := range configurations {
		for _, client := range []string{"activemq", "artemis"} {
			addr := harness.Spawn(t, fixedPort.ReplaceAllString(toml, `$1:0"`)).Addr()
			args := []string{"jndi", "--client", client, "--url", "http://" + addr}
			if origin == "jboss" { // the same broker under two names, for a URL that fails over
				args = append(args, "--host", "127.0.0.1", "--host", "localhost")
			}
			properties := harness.Run(t, "", nil, harness.Binary(t), args...)
			check(t, os.WriteFile(filepath.Join(dir, origin+"-"+client+".properties"), []byte(properties), 0o600))
		}
	}
	cmd := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--no-transfer-progress", "test", "-Dfiles="+dir)
	cmd.Dir = "java"
	output, err := cmd.CombinedOutput()
	summary := allPassed.Find(output)
	if err != nil || summary == nil {
		t.Fatalf("the suite failed (%v):\n%s", err, output)
	}
	t.Logf("%s", summary)
}
