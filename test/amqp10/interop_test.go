//go:build interop

package amqp10_test

import (
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

func TestProton(t *testing.T) {
	env := []string{"AMQP_URL=" + harness.Spawn(t).AMQP()}
	t.Log(harness.Run(t, "python", env, harness.DebianPython, "-B", "-m", "unittest", "test_proton"))
}
