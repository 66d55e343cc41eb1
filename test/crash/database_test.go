//go:build interop

package crash_test

import (
	"errors"
	"net/http"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/sql/database"
)

func TestDatabases(t *testing.T) {
	for name, start := range database.Starters {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			t.Run("Kill", func(t *testing.T) { killAtRandom(t, 1, 3, 2000, db.Settings(db.NewName()), "sql.lease = '3s'") })
			t.Run("Outage", func(t *testing.T) { testOutage(t, db) })
			t.Run("Freeze", func(t *testing.T) { testFreeze(t, db) })
		})
	}
}

// load starts the workload, and returns when it is well under way.
func (h *history) load(t *testing.T, p *harness.Process) (wait func()) {
	t.Helper()
	target := h.confirms.Load() + 1000
	wait = h.start(t, p.AMQP(), 16)
	harness.Eventually(t, "confirms", func() bool { return h.confirms.Load() >= target })
	return wait
}

func (h *history) audit(t *testing.T, p *harness.Process) {
	t.Helper()
	for _, broken := range brokenPromises(t, p.AMQP(), h.soFar(), h.soFar()) {
		t.Error(broken)
	}
}

// testOutage has a lease so long that the broker must know the store for its own when the database is back.
func testOutage(t *testing.T, db *database.Server) {
	p := harness.Spawn(t, db.Settings(db.NewName()), "sql.lease = '10m'", cramped)
	declare(t, p.AMQP())
	var h history
	for range 2 {
		wait := h.load(t, p)
		db.Crash()
		wait()
		p.AwaitHealth(http.StatusServiceUnavailable, "the database is not available")
		db.Start()
		p.AwaitHealth(http.StatusOK, "ok")
	}
	h.audit(t, p)
	p.Stop()
}

// testFreeze stops the live broker in the middle of its work, with the default lease, and wakes it when the backup
// is serving. Then the backup is killed, and the first takes over again.
func testFreeze(t *testing.T, db *database.Server) {
	settings := db.Settings(db.NewName()) + cramped
	live := harness.Spawn(t, settings)
	backup := harness.SpawnWaiting(t, settings)
	declare(t, live.AMQP())
	idle := holdOneOfTwo(t, live)
	var h history
	wait := h.load(t, live)

	live.Signal(syscall.SIGSTOP)
	takeOver(t, backup)
	waitForBackup := h.load(t, backup)
	must(t, idle.first.Ack(false)) // it waits in the socket, and would earn the second message
	live.Signal(syscall.SIGCONT)
	if d, open := <-idle.deliveries; open {
		t.Errorf("the former owner delivered %q", d.Body)
	}
	wait()
	live.AwaitHealth(http.StatusServiceUnavailable, "another broker owns")

	backup.Kill()
	takeOver(t, live)
	waitForBackup()
	_, ch := open(t, live.AMQP())
	take(t, ch, "two", 2, func(amqp.Delivery) {}) // so the acknowledgement was not written
	h.audit(t, live)
}

func takeOver(t *testing.T, p *harness.Process) {
	t.Helper()
	began := time.Now()
	p.AwaitHealth(http.StatusOK, "ok")
	took := time.Since(began)
	if t.Logf("took over in %v", took); took > 10*time.Second {
		t.Error("that is more than 10 s")
	}
}

type idleConsumer struct {
	first      amqp.Delivery
	deliveries <-chan amqp.Delivery
}

// holdOneOfTwo returns a consumer that has no credit for the second message of the queue "two".
func holdOneOfTwo(t *testing.T, p *harness.Process) idleConsumer {
	t.Helper()
	_, ch := open(t, p.AMQP())
	_, err := ch.QueueDeclare("two", true, false, false, false, nil)
	must(t, errors.Join(err, ch.Confirm(false), ch.Qos(1, 0, false)))
	for _, body := range []string{"first", "second"} {
		confirm, err := publish(ch, "two", []byte(body))
		if must(t, err); !confirm.Wait() {
			t.Fatal("not confirmed")
		}
	}
	deliveries, err := ch.Consume("two", "", false, false, false, false, nil)
	must(t, err)
	return idleConsumer{<-deliveries, deliveries}
}
