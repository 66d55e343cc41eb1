//go:build interop

package amqp_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

// spawn starts the binary, and returns the environment that names it.
func spawn(t *testing.T) []string { return []string{"AMQP_URL=" + harness.Spawn(t).AMQP()} }

func TestPython(t *testing.T) {
	venv := filepath.Join(harness.Root(t), ".ci", "cache", "amqp-venv")
	python := filepath.Join(venv, "bin", "python")
	harness.Run(t, "python", nil, "python3", "-m", "venv", venv)
	harness.Run(t, "python", nil, python, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt")
	for _, client := range []string{"pika", "celery"} {
		t.Run(client, func(t *testing.T) {
			t.Log(harness.Run(t, "python", spawn(t), python, "-m", "unittest", "test_"+client))
		})
	}
}

func TestJava(t *testing.T) {
	harness.Run(t, "java", spawn(t), "mvn", "--batch-mode", "--quiet", "test")
}

// TestGoClientsOwnSuite runs the integration tests that come with amqp091-go. It leaves out recovery_test.go,
// which drops connections through RabbitMQ's management API, the one that raises an alarm with rabbitmqctl, and
// three that return at once, leaking their connection, unless the server is named RabbitMQ.
func TestGoClientsOwnSuite(t *testing.T) {
	needRabbitMQ := []string{
		"TestConnection_Close_WhenMemoryAlarmIsActive",
		"TestIntegrationRecoverNotImplemented", "TestRabbitMQQueueTTLGet", "TestRabbitMQQueueNackMultipleRequeue",
	}
	source := strings.TrimSpace(harness.Run(t, ".", nil, "go", "list", "-f", "{{.Dir}}", "github.com/rabbitmq/amqp091-go"))
	names := []string{"TestConnectionRecoverySkipAndContinueNoInfiniteLoop"} // the one there that drops none
	for _, file := range []string{"connection_test.go", "integration_test.go"} {
		text, err := os.ReadFile(filepath.Join(source, file))
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(t `).FindAllSubmatch(text, -1) {
			if name := string(match[1]); !slices.Contains(needRabbitMQ, name) {
				names = append(names, name)
			}
		}
	}
	output := harness.Run(t, source, spawn(t), "go", "test", "-tags", "integration", "-count=1", "-v",
		"-run", "^("+strings.Join(names, "|")+")$")
	if passed := strings.Count(output, "\n--- PASS"); passed != len(names) {
		t.Fatalf("%d of %d passed:\n%s", passed, len(names), output)
	}
	t.Logf("%d passed", len(names))
}
