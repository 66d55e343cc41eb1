package admin_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/test/harness"
)

// terminal is the person's side of a pseudo-terminal, at which the shell runs.
type terminal struct {
	api
	keys   *os.File
	cmd    *exec.Cmd
	screen string // since what was last awaited
}

func openShell(a api, home string) *terminal {
	keys := must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	a.Cleanup(func() { keys.Close() })
	var number int
	a.ok(must(keys.SyscallConn()).Control(func(fd uintptr) {
		a.ok(unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		a.ok(unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 200}))
		number = must(unix.IoctlGetInt(int(fd), unix.TIOCGPTN))
		mode := must(unix.IoctlGetTermios(int(fd), unix.TCGETS))
		mode.Lflag |= unix.NOFLSH // or an interrupt may discard the prompt that answers it
		a.ok(unix.IoctlSetTermios(int(fd), unix.TCSETS, mode))
	}))
	tty := must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))
	defer tty.Close()
	cmd := exec.CommandContext(a.Context(), harness.Binary(a), "shell", "--url", a.URL, "--user", "ops")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, tty, []string{"TERM=xterm", "HOME=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	a.ok(cmd.Start())
	t := &terminal{api: a, keys: keys, cmd: cmd}
	t.press("", "Password of ops: ")
	harness.Eventually(a, "the echo to be off", func() (off bool) {
		a.ok(must(keys.SyscallConn()).Control(func(fd uintptr) { off = must(unix.IoctlGetTermios(int(fd), unix.TCGETS)).Lflag&unix.ECHO == 0 }))
		return off
	})
	t.press("ops-secret\n", "pabal> ")
	return t
}

// press types some keys, and waits for each text in turn.
func (t *terminal) press(keys string, texts ...string) {
	t.Helper()
	must(t.keys.WriteString(keys))
	t.ok(t.keys.SetReadDeadline(time.Now().Add(harness.Patience)))
	for _, text := range texts {
		for buffer := make([]byte, 4096); !strings.Contains(t.screen, text); {
			n, err := t.keys.Read(buffer)
			if t.screen += string(buffer[:n]); err != nil {
				t.Fatalf("after %q, no %q in %q: %v", keys, text, t.screen, err)
			}
		}
		_, t.screen, _ = strings.Cut(t.screen, text)
	}
}

func TestThePromptCompletesAsksAndRemembers(t *testing.T) {
	a, _ := start(t, users)
	a = a.as("ops", "ops-secret")
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "주문 서"}})
	do(a, admin.Publish, admin.NewMessage{Queue: "주문 서"})
	home := t.TempDir()
	s := openShell(a, home)
	s.press("que\tpur\t주\t\r", `remove 1 message from "주문 서". Go ahead? [y/N] `)
	s.press("n\n", "nothing was changed", "pabal> ")
	s.press("\x1b[A\r", "[y/N] ")
	s.press("y\n", "purged 1 message", "pabal> ")
	s.press("half a line", "half a line") // the editor shows its prompt before it takes over the interrupt key
	s.press("\x03", "^C", "pabal> ")
	s.press("cd sub\t/h\t\r", "pabal subsystem=messaging/hornetq-server=default> ")
	s.press(":read-children-n\t(child-type=jms-queue)\r", `["주문 서"]`, "default> ")
	s.press("receive q\r", "\n")
	harness.Eventually(t, "the consumer", func() bool { return do(a, admin.ListConsumers, admin.ConsumerListing{}).Total == 1 })
	s.press("\x03", "default> ") // the terminal's own "^C" may come before it or after
	s.press("whoami --url ops:ops-secret@"+strings.TrimPrefix(a.URL, "http://")+"\r", "with admin access", "default> ")
	s.press("\x04")
	a.ok(s.cmd.Wait())
	equal(a, "the history holds a password", strings.Contains(string(must(os.ReadFile(filepath.Join(home, ".pabal_history")))), "secret"), false)

	s = openShell(a, home)
	s.press("\x1b[A", "receive q")
	s.press("\x15exit\r")
	a.ok(s.cmd.Wait())
}

func TestWhatArrivesDuringAQuestionStays(t *testing.T) {
	a, _ := start(t, users)
	a = a.as("ops", "ops-secret")
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "q"}})
	s := openShell(a, t.TempDir())
	send := func(body string) {
		do(a, admin.Publish, admin.NewMessage{Queue: "q", Body: body, Properties: admin.Properties{"region": "EU"}})
	}
	send("first")
	for _, command := range []string{
		"message delete q --all", `message expire q --selector "region = 'EU'"`,
		`/subsystem=messaging/hornetq-server=default/jms-queue=q:remove-messages(filter="region = 'EU'")`,
	} {
		s.press(command+"\r", "[y/N] ")
		send("during " + command)
		s.press("y\n", "pabal> ")
		equal(a, "what is left", bodies(a, admin.Selection{Name: "q"}), "during "+command)
	}
	s.press("exit\r")
	a.ok(s.cmd.Wait())
}
