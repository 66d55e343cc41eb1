package importer

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

func TestFactoriesInTheConsole(t *testing.T) {
	t.Parallel()
	b := harness.Start(t, convert(t, "jeus6", nil))
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	// visit posts a form, if there is one, and checks what the page that follows has and, after a "!", lacks.
	visit := func(path string, form url.Values, wants ...string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.Addr()+path, strings.NewReader(form.Encode()))
		check(t, err)
		if form != nil {
			request.Method = http.MethodPost
			request.Header = http.Header{"Origin": {"http://" + b.Addr()}, "Content-Type": {"application/x-www-form-urlencoded"}}
		}
		response, err := browser.Do(request)
		check(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		check(t, err)
		for _, want := range wants {
			if text, lacks := strings.CutPrefix(want, "!"); strings.Contains(string(page), text) == lacks {
				t.Fatalf("%s: want %q in:\n%s", path, want, page)
			}
		}
	}

	visit("/factories", nil, "jms/BillingFactory")
	visit("/factories/Billing", nil, "Defined in the configuration file")
	visit("/new/factory", nil, `href="/factories" aria-current="page"`)
	visit("/new/factory", url.Values{"name": {"Night"}, "aliases": {"jms/BillingFactory"}}, "belongs to the connection factory")
	visit("/new/factory", url.Values{"name": {"Night"}, "aliases": {"jms/<b>, jms/Night"}, "type": {"xa"}}, "jms/&lt;b&gt;")
	visit("/factories/Night", url.Values{"aliases": {"jms/Night"}, "reconnect": {"on"}, "reconnect_interval_ms": {"250"}}, "!jms/&lt;b&gt;")
	b.Restart()
	visit("/api/v1/jndi?client=artemis", nil, "connectionFactory.jms/Night=tcp://"+b.Addr()+"?maxRetryInterval=250&reconnectAttempts=-1")
	visit("/factories/Night/delete", url.Values{"confirmed": {"yes"}}, "!jms/Night")
	visit("/api/v1/jndi", nil, "!jms/Night", "queue.jms/OrderQueue=OrderQueue")
}
