// Package security drives the real binary with users, permissions and TLS.
package security

import (
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

// users has one who may do everything with app.>, another who may do nothing with it, and the listeners closed and open.
const users = `
	[[role]]
	name = "app"
	permissions = [{ pattern = "app.>", allow = ["all"] }]

	[[user]]
	name = "right"
	password = "right's"
	roles = ["app"]

	[[user]]
	name = "wrong"
	password = "wrong's"
	permissions = [{ pattern = ">", except = ["app.>"], allow = ["all"] }]

	[[user]]
	name = "replier"
	password = "replier's"
	permissions = [{ pattern = "app.requests", allow = ["consume"] }]

	[[user]]
	name = "visitor"
	roles = ["app"]

	[[queue]]
	name = "app.queue"

	[[queue]]
	name = "app.requests"

	[[exchange]]
	name = "app.exchange"

	[[listener]]
	name = "closed"
	address = "127.0.0.1:0"

	[[listener]]
	name = "open"
	address = "127.0.0.1:0"
	anonymous = "visitor"
`

// caller is a column of the tables.
type caller struct {
	name, user, password string
	listener             int
	refusal              string
}

var callers = []caller{
	{"anonymous", "", "", 0, "login refused"},
	{"guest", "guest", "guest", 0, "login refused"},
	{"wrong password", "wrong", "right's", 1, "login refused"},
	{"wrong user", "wrong", "wrong's", 0, "refused for user 'wrong'"},
	{"right user", "right", "right's", 0, ""},
	{"anonymous where that is allowed", "", "", 1, ""},
}

// asEveryCaller runs a column of a table on a broker of its own.
func asEveryCaller(t *testing.T, column func(t *testing.T, c caller, addr string)) {
	for _, c := range callers {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			column(t, c, harness.Spawn(t, users).Addrs()[c.listener])
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, what string, err error, refusal string) {
	t.Helper()
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("%s: got %v; want the refusal %q", what, err, refusal)
	}
}

func logs(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	harness.Eventually(t, "the log to say "+text, func() bool { return strings.Contains(p.Log(), text) })
}

func TestListeningBeyondLoopbackWithoutUsersSaysHowToAddOne(t *testing.T) {
	const advice, everywhere = "pabal user create", "[[listener]]\nname = 'all'\naddress = '0.0.0.0:0'"
	logs(t, harness.Spawn(t, everywhere), advice)
	p := harness.Spawn(t, "user = [{name = 'u'}]", everywhere)
	if p.Stop(); strings.Contains(p.Log(), advice) {
		t.Error("a broker with a user asks for one")
	}
}
