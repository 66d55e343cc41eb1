package harness

import (
	"os"
	"os/exec"
	"testing"
)

// DebianPython is the interpreter that finds Debian's python3-* packages.
const DebianPython = "/usr/bin/python3"

// Run runs a command in a directory, with more variables in its environment, and returns its output.
func Run(t testing.TB, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}
