//go:build interop

// Package examples checks that each example, run with the command in its README, prints what the README shows.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

var (
	commandAndOutput = regexp.MustCompile("(?s)```sh\n(.*?)\n```.*?```\n(.*?)```")
	// What differs between runs: who took a job, and the colour resets that Maven prints even when quiet.
	incidental = regexp.MustCompile(`worker-\d |\x1b\[0?m`)
)

func TestExamples(t *testing.T) {
	for _, example := range []string{"work-queue", "virtual-topic", "selector-mdb"} {
		t.Run(example, func(t *testing.T) {
			command, want := readme(t, example)
			// TomEE logs an error about a URL with a numeric host.
			url := "tcp://" + strings.Replace(harness.Spawn(t).Addr(), "127.0.0.1", "localhost", 1)
			run := exec.CommandContext(t.Context(), command[0], append(command[1:], "-Durl="+url)...)
			run.Dir = example
			got, err := run.CombinedOutput()
			if err != nil || !slices.Equal(lines(string(got)), lines(want)) {
				t.Fatalf("it printed (error %v):\n%s\nwant, in any order:\n%s", err, got, want)
			}
		})
	}
}

func readme(t *testing.T, example string) (command []string, output string) {
	text, err := os.ReadFile(filepath.Join(example, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := commandAndOutput.FindStringSubmatch(string(text))
	if blocks == nil {
		t.Fatal("the README must show a command and then its output")
	}
	return strings.Fields(blocks[1]), blocks[2]
}

func lines(output string) []string {
	return slices.Sorted(strings.Lines(incidental.ReplaceAllString(output, "")))
}
