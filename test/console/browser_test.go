//go:build interop

package console

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/pabal-mq/pabal/test/harness"
)

// browser is Chromium. A script's error fails the test, and so does anything that the security policy refuses.
type browser struct {
	*site
	tab context.Context
}

func (s *site) browse(options ...chromedp.ExecAllocatorOption) browser {
	options = append(options, chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(3*time.Minute))
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], options...)...)
	tab, closeTab := chromedp.NewContext(allocator)
	s.ok(chromedp.Do(tab))
	faults := make(chan string, 100)
	exceptions, entries := chromedp.Events(tab, runtime.ExceptionThrown), chromedp.Events(tab, log.EntryAdded)
	go func() {
		for e, err := range exceptions {
			if err == nil {
				faults <- e.ExceptionDetails.Exception.Description
			}
		}
	}()
	go func() {
		for e, err := range entries {
			if err == nil && e.Entry.Level == "error" && e.Entry.Source != "network" {
				faults <- e.Entry.Text
			}
		}
	}()
	s.t.Cleanup(func() {
		_ = chromedp.Cancel(tab) // it may have ended already
		closeTab()
		release()
		for len(faults) > 0 {
			s.t.Errorf("the browser reports: %s", <-faults)
		}
	})
	return browser{s, tab}
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 2*harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.ok(err)
	return result
}

func (b browser) open(path string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.url(path)))
}

// load does something that leads to another page, and waits for that.
func (b browser) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 2*harness.Patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, action)
	b.ok(err)
}

func (b browser) follow(selector string) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) fill(name, text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS("main [name="+name+"]"), text))
}

func (b browser) login() {
	b.t.Helper()
	b.open("/")
	b.fill("user", "ops")
	b.fill("password", "secret")
	b.follow("button.primary")
}

// shows waits until an element has a text.
func (b browser) shows(selector, want string) {
	b.t.Helper()
	var got string
	defer func() {
		if !strings.Contains(got, want) {
			b.t.Logf("it has %q", got)
		}
	}()
	harness.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, want), func() bool {
		got = run(b, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)))
		return strings.Contains(got, want)
	})
}

func (b browser) holds(condition string) {
	b.t.Helper()
	if !run(b, chromedp.Evaluate[bool](condition)) {
		b.t.Errorf("at %s, it is not so that %s", run(b, chromedp.Location()), condition)
	}
}

// stickWithJMS runs Stuck.java until the test ends.
func (s *site) stickWithJMS() {
	build := "-Dbuild=" + s.t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute) // Maven may have to fetch its plugins
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", build, "compile", "exec:java")
	cmd.Dir, cmd.Env, cmd.Stderr = "java", append(os.Environ(), "BROKER_URL=tcp://"+s.Addr()), s.t.Output()
	input, err := cmd.StdinPipe()
	s.ok(err)
	output, err := cmd.StdoutPipe()
	s.ok(err)
	s.ok(cmd.Start())
	s.t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // the test may have closed its connection
	})
	for lines := bufio.NewScanner(output); lines.Scan(); s.t.Log(lines.Text()) {
		if strings.HasSuffix(lines.Text(), "stuck") {
			return
		}
	}
	s.t.Fatal("the JMS client ended early")
}
