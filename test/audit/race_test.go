//go:build linux && race

package audit

import (
	"debug/buildinfo"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

// Without the detector the audit would pass just the same, and say nothing of races.
func TestBrokersHaveTheRaceDetector(t *testing.T) {
	info, err := buildinfo.ReadFile(harness.RaceBinary(t))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Errorf("the binary was built with %v", info.Settings)
	}
}
