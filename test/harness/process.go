package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is the real binary, running "pabal serve".
type Process struct {
	*site
	binary string
	ready  *regexp.Regexp // what Start waits for in the log
	file   string
	named  bool // the file has its own listeners
	addrs  []string
	cmd    *exec.Cmd
	exited chan struct{}
}

var (
	serving   = regexp.MustCompile(`msg=serving .*listen=(\S+) `)
	waiting   = regexp.MustCompile(`msg=waiting listen=(\S+) `)
	listening = regexp.MustCompile(`msg=(?:serving|waiting) .*?listen=(\S+)`)
	reloaded  = regexp.MustCompile(`msg="(reloaded|kept) the`)
)

// Spawn starts the binary, with a configuration file made of the given lines. If they have no [[listener]], it
// gets a free port.
func Spawn(t testing.TB, toml ...string) *Process {
	t.Helper()
	return spawn(t, serving, toml)
}

// SpawnWaiting is Spawn for a broker whose store is another's. It returns when the broker says that it waits.
func SpawnWaiting(t testing.TB, toml ...string) *Process {
	t.Helper()
	return spawn(t, waiting, toml)
}

// SpawnAt starts a given binary at a given address. It returns as soon as the broker listens, and so does Start:
// a cluster's node serves nobody until the others run too.
func SpawnAt(t testing.TB, binary, addr string, toml ...string) *Process {
	t.Helper()
	p := &Process{site: newSite(t), binary: binary, ready: listening, file: filepath.Join(t.TempDir(), "pabal.toml")}
	p.addr = addr
	p.configure(toml)
	p.Start()
	return p
}

func spawn(t testing.TB, until *regexp.Regexp, toml []string) *Process {
	t.Helper()
	p := &Process{site: newSite(t), binary: Binary(t), ready: serving, file: filepath.Join(t.TempDir(), "pabal.toml")}
	p.named = strings.Contains(strings.Join(toml, ""), "[[listener]]")
	p.configure(toml)
	p.start(until)
	return p
}

func (p *Process) configure(toml []string) {
	p.t.Helper()
	check(p.t, "writing the configuration", os.WriteFile(p.file, []byte(strings.Join(toml, "\n")), 0o600))
}

// Start starts the binary again after Kill or Stop, and returns when it serves clients.
func (p *Process) Start() {
	p.t.Helper()
	p.start(p.ready)
}

func (p *Process) start(until *regexp.Regexp) {
	p.t.Helper()
	cmd := exec.Command(p.binary, "serve", "--config", p.file, "--data", p.data)
	if !p.named {
		cmd.Args = append(cmd.Args, "--listen", p.addr)
	}
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	exited, logged := make(chan struct{}), len(p.Log())
	check(p.t, "starting the broker", cmd.Start())
	go func() {
		_ = cmd.Wait() // Stop looks at the exit status
		close(exited)
	}()
	p.cmd, p.exited = cmd, exited
	p.t.Cleanup(p.Kill)
	p.addrs = strings.Split(p.await(until, logged), ",")
	p.addr = p.addrs[0]
}

// Addrs returns the HOST:PORT of each listener.
func (p *Process) Addrs() []string { return p.addrs }

// await returns the first group of the pattern, once the log matches it from an offset on.
func (p *Process) await(pattern *regexp.Regexp, offset int) string {
	p.t.Helper()
	var match []string
	Eventually(p.t, "the log to match "+pattern.String(), func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("the broker ended: %v", p.cmd.ProcessState)
		default:
		}
		match = pattern.FindStringSubmatch(p.Log()[offset:])
		return match != nil
	})
	return match[1]
}

// Pid returns the id of the process.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends the broker a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	check(p.t, "signalling the broker", p.cmd.Process.Signal(signal))
}

// Kill ends the broker as kill -9 does.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Stop ends the broker with SIGTERM, and fails the test unless it stops cleanly.
func (p *Process) Stop() {
	p.t.Helper()
	check(p.t, "stopping the broker", p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(Patience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // puts its goroutines in the log
		<-p.exited
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("the broker did not stop cleanly: %v", p.cmd.ProcessState)
	}
}

// Restart stops the broker cleanly and starts it again.
func (p *Process) Restart() {
	p.t.Helper()
	p.Stop()
	p.Start()
}

// Reload replaces the configuration file and sends SIGHUP. It reports whether the broker accepted the file.
func (p *Process) Reload(toml ...string) bool {
	p.t.Helper()
	p.configure(toml)
	logged := len(p.Log())
	p.Signal(syscall.SIGHUP)
	return p.await(reloaded, logged) == "reloaded"
}
