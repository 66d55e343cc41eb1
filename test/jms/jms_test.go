//go:build interop

// Package jms runs the Maven project in this directory, which drives the real binary with each provider's stock client.
package jms

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"sync"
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
	{"Qpid2", "qpid"},
	{"Qpid1", "javax,qpid"},
}

func TestClients(t *testing.T) {
	for _, client := range clients {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			maven(t, "-P"+client.profiles)
		})
	}
}

// downloading is held by a Maven until its tests start: two that fill one cache can damage it.
var downloading sync.Mutex

// transcript keeps Maven's output, and calls testing once that shows that the tests have started.
type transcript struct {
	text    []byte
	testing func()
}

func (r *transcript) Write(p []byte) (int, error) {
	if r.text = append(r.text, p...); bytes.Contains(r.text, []byte("T E S T S")) {
		r.testing()
	}
	return len(p), nil
}

func maven(t *testing.T, options ...string) {
	args := []string{"--batch-mode", "--no-transfer-progress", "test", "-Dpabal.binary=" + harness.Binary(t)}
	downloading.Lock()
	output := &transcript{testing: sync.OnceFunc(downloading.Unlock)}
	defer output.testing()
	cmd := exec.CommandContext(t.Context(), "mvn", append(args, options...)...)
	cmd.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 "+os.Getenv("MAVEN_OPTS")) // it is too brief to gain from more
	cmd.Stdout, cmd.Stderr = output, output
	err := cmd.Run()
	summary := allPassed.Find(output.text)
	if err != nil || summary == nil {
		t.Fatalf("the suite failed (%v):\n%s", err, output.text)
	}
	t.Logf("%s", summary)
}
