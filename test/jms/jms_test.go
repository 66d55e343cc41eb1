//go:build interop

// Package jms runs the Maven project in this directory, which drives the real binary with each provider's stock client.
package jms

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

var allPassed = regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`)

// clients holds the Maven profiles for each client.
var clients = []struct{ name, profiles string }{
	{"ActiveMQ6", "!javax"},
	{"ActiveMQ5", "javax"},
	{"ArtemisJakarta", "artemis"},
	{"ArtemisJavax", "javax,artemis"},
	{"HornetQ2.4", "javax,hornetq"},
	{"HornetQ2.3", "javax,hornetq,eap6"},
}

func TestClients(t *testing.T) {
	for _, client := range clients {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			maven(t, "-P"+client.profiles)
		})
	}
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
