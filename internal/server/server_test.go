package server

import (
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pabal-mq/pabal/internal/config"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type networked struct{ disk.FS }

func (n networked) Volume(dir string) (disk.Volume, error) {
	volume, err := n.FS.Volume(dir)
	volume.Network = true
	return volume, err
}

func logOfARun(t *testing.T, fs disk.FS) []string {
	t.Helper()
	c, err := config.Sources{Text: []byte("data = '/data'\njournal.file_size = '64KiB'"), Embedded: true}.Load()
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	s, err := Start(Options{Config: c, Logger: slog.New(slog.NewTextHandler(&log, nil)), FS: fs})
	if err == nil {
		err = s.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(log.String()), "\n")
}

func TestOnlyANetworkVolumeGetsAWarning(t *testing.T) {
	if lines := logOfARun(t, simulated.New()); len(lines) != 1 || !strings.Contains(lines[0], "msg=serving") {
		t.Errorf("on a local disk it logs %q", lines)
	}
	if lines := logOfARun(t, networked{simulated.New()}); len(lines) != 2 || !strings.Contains(lines[1], "NFS") {
		t.Errorf("on a network volume it logs %q", lines)
	}
}
