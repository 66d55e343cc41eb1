package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// RaceBinary is Binary, but with the race detector when the tests run with it. The detector takes several times the
// memory and the time, so this is not for tests that measure or limit either.
func RaceBinary(t testing.TB) string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return answer(t, raceBinary)
	}
	return Binary(t)
}

// raceBinary builds a file of its own, because "go tool" drops -race without a word.
var raceBinary = sync.OnceValues(func() (string, error) {
	module, err := moduleFile()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(module)
	path := filepath.Join(root, ".ci", "cache", "pabal-race")
	cmd := exec.Command("go", "build", "-race", "-pgo=off", "-buildvcs=false", "-o", path, "./cmd/pabal")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
