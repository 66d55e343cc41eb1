package admin_test

import (
	"log/slog"
	"os/exec"
	"regexp"
	"testing"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/session"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/journal"
	"github.com/pabal-mq/pabal/internal/store/memory"
	"github.com/pabal-mq/pabal/test/harness"
)

// leaveInDoubt prepares a send to the queue q for each id, in a stopped broker's directory. No Go client speaks XA.
func leaveInDoubt(a api, dir string, ids ...string) {
	quiet := slog.New(slog.DiscardHandler)
	store := must(journal.Open(journal.Options{Dir: dir, FS: disk.OS{}, Logger: quiet}))
	b := must(broker.Open(broker.Options{Store: store, Spill: memory.New(), Logger: quiet}))
	out := session.NewOutbox()
	go out.Run(func() error { return nil }) //nolint:errcheck // its flush cannot fail
	conn := must(b.Connect(out, session.ConnOptions{User: "guest", Remote: "127.0.0.1:1"}))
	for _, id := range ids {
		tx, prepared := must(conn.Start(session.XID{Format: 7, Global: id, Branch: "\x00"}, 0)), make(chan error, 1)
		a.ok(tx.Send(session.Send{Create: true, Message: &message.Message{RoutingKey: "q", Persistent: true, Body: []byte(id)}}))
		tx.Prepare(func(_ bool, err error) { prepared <- err })
		conn.Flush()
		a.ok(<-prepared)
	}
	conn.Close()
	out.Close()
	b.Close()
	a.ok(store.Close())
}

func TestAnAdministratorDecidesPreparedBranches(t *testing.T) {
	t.Parallel()
	p := harness.Spawn(t)
	a := connect(t, p.Addr())
	p.Stop()
	leaveInDoubt(a, p.Data(), "a", "b")
	p.Start()
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"transaction", "list"}, `7:61:00 +\w+ +1 +0 +q\n7:62:00 `},
		{[]string{"transaction", "show", "7:61:00"}, `\d+ +q +sent +1 `},
		{[]string{"queue", "explain", "q"}, `2 messages are held by an XA transaction`},
		{[]string{"transaction", "commit", "7:61:00"}, `add --yes`},
		{[]string{"transaction", "commit", "7:61:00", "--yes"}, `^committed`},
		{[]string{"transaction", "rollback", "7:61:00", "--yes"}, `no prepared transaction "7:61:00"\n`},
		{[]string{"transaction", "rollback", "7:62:00", "--yes"}, `^rolled back`},
		{[]string{"message", "list", "q"}, `BODY\n.* a\n$`},
	} {
		output, _ := exec.Command(harness.Binary(t), append(c.args, "--url", p.Addr())...).CombinedOutput()
		if !regexp.MustCompile(c.want).Match(output) {
			t.Errorf("%v printed:\n%s", c.args, output)
		}
	}
	equal(a, "in doubt", do(a, admin.ListBranches, admin.Paging{}).Total, 0)
}
