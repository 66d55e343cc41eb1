package harness

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal"
)

// Broker is a broker in the test's own process.
type Broker struct {
	*site
	toml    string
	running *pabal.Broker
}

// Start starts an embedded broker, with a configuration file made of the given lines.
func Start(t testing.TB, toml ...string) *Broker {
	t.Helper()
	b := &Broker{site: newSite(t), toml: strings.Join(toml, "\n")}
	b.start()
	t.Cleanup(b.Stop)
	return b
}

func (b *Broker) start() {
	b.t.Helper()
	logger := slog.New(slog.NewTextHandler(&b.log, nil))
	running, err := pabal.Start(pabal.Config{Data: b.data, Listen: b.addr, TOML: b.toml, Logger: logger})
	check(b.t, "starting the broker", err)
	b.running, b.addr = running, running.Addr()
}

// Stop stops the broker cleanly.
func (b *Broker) Stop() {
	b.t.Helper()
	check(b.t, "stopping the broker", b.running.Close())
}

// Restart stops the broker cleanly and starts it again.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.start()
}

// Reload replaces the configuration file, and returns when its definitions are in force.
func (b *Broker) Reload(toml ...string) {
	b.t.Helper()
	b.toml = strings.Join(toml, "\n")
	check(b.t, "reloading", b.running.Reload(b.toml))
}
