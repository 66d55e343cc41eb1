//go:build interop

package stomp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/stomp/client"
)

func TestStompPy(t *testing.T) {
	for _, dialect := range []string{"rabbitmq", "activemq"} {
		t.Run(dialect, func(t *testing.T) {
			t.Setenv("PABAL_STOMP_DIALECT", dialect)
			env := []string{"STOMP_ADDRESS=" + harness.Spawn(t).Addr()}
			t.Log(harness.Run(t, "python", env, harness.DebianPython, "-B", "-m", "unittest", "test_stomp"))
		})
	}
}

func TestStompJSInChromium(t *testing.T) {
	cache := filepath.Join(harness.Root(t), ".ci", "cache", "stompjs")
	harness.Run(t, ".", nil, "npm", "install", "--prefix", cache, "--ignore-scripts", "--no-audit", "--no-fund", "@stomp/stompjs@7.5.0")
	result, mux := make(chan string, 8), http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><meta charset="utf-8"><script src="stomp.umd.js"></script><script src="browser/page.js"></script>`)
	})
	mux.Handle("GET /stomp.umd.js", http.FileServer(http.Dir(filepath.Join(cache, "node_modules", "@stomp", "stompjs", "bundles"))))
	mux.Handle("GET /browser/", http.FileServer(http.Dir(".")))
	mux.HandleFunc("POST /result", func(_ http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		result <- string(text)
	})
	site := httptest.NewServer(mux)
	defer site.Close()

	open, closed := harness.Spawn(t, "websocket.origins = '"+site.URL+"'"), harness.Spawn(t)
	client.Dial(t, open.Addr()).Connect().Send("/queue/q", "hello")
	browse(t, site.URL+"/?open="+open.Addr()+"&closed="+closed.Addr())
	select {
	case got := <-result:
		if got != "passed" {
			t.Error(got)
		}
	case <-time.After(3 * harness.Patience):
		t.Fatal("the page reported nothing")
	}
	if !strings.Contains(closed.Log(), "add that origin to websocket.origins") {
		t.Error("the refusal is not in the log")
	}
}

// browse shows a page, until the test ends, in a Chromium that can reach nothing but loopback.
func browse(t *testing.T, page string) {
	browser := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--no-proxy-server", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir="+t.TempDir(), page)
	browser.Stderr = io.Discard // through a pipe, so that Wait also waits for its children
	browser.Cancel, browser.WaitDelay = func() error { return browser.Process.Signal(syscall.SIGTERM) }, harness.Patience
	if err := browser.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = browser.Wait() })
}
