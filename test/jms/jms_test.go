//go:build interop

// Package jms runs the Maven project in this directory, which drives the real binary with ActiveMQ's stock clients.
package jms

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

var allPassed = regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`)

func TestJakartaClient6(t *testing.T) {
	t.Parallel()
	maven(t)
}

func TestJavaxClient5(t *testing.T) {
	t.Parallel()
	maven(t, "-Pjavax")
}

func maven(t *testing.T, options ...string) {
	args := []string{"--batch-mode", "--no-transfer-progress", "test", "-Dpabal.binary=" + harness.Binary(t)}
	output, err := exec.CommandContext(t.Context(), "mvn", append(args, options...)...).CombinedOutput()
	summary := allPassed.Find(output)
	if err != nil || summary == nil {
		t.Fatalf("the suite failed (%v):\n%s", err, output)
	}
	t.Logf("%s", summary)
}
