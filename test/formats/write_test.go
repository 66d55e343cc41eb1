//go:build interop

package formats_test

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/cross/jms"
	"github.com/pabal-mq/pabal/test/harness"
	stomp "github.com/pabal-mq/pabal/test/stomp/client"
)

var write = flag.String("write", "", "keep the fixtures in this new `directory`")

const (
	smallFiles  = `journal.file_size = "64KiB"`
	ninetyYears = 90 * 365 * 24 * 3600 * 1000
)

func TestWhatThisVersionStores(t *testing.T) {
	dir := cmp.Or(*write, filepath.Join(t.TempDir(), "fixtures"))
	must(t, os.Mkdir(dir, 0o755))
	p := harness.Spawn(t, smallFiles)
	define(t, p)
	p.Restart() // so that some of it is in a checkpoint
	t.Run("filling", func(t *testing.T) { fill(t, p) })
	harness.Run(t, ".", nil, "sh", "-c", `echo fixture | "$@"`, "sh", harness.Binary(t), "user", "create", "ops", "--access", "admin", "--password-stdin", "--url", p.Addr())

	text, err := json.MarshalIndent(contents(t, p.Addr()), "", " ")
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "contents.json"), text, 0o600)))
	pabal(t, "backup", filepath.Join(dir, "backup.pabal"), "--url", login+"@"+p.Addr())
	p.Kill()
	zipDir(t, p.Data(), filepath.Join(dir, "journal.zip"))
	writeNode(t, p.Data(), filepath.Join(dir, "node.zip"))
	writeTables(t, dir)

	openFiles(t, dir)
	openTables(t, dir)
}

func define(t *testing.T, p *harness.Process) {
	for line := range strings.Lines(`vhost create 가게
		queue create orders --alias jms/Orders
		queue create large --selector amount>1000 max_messages=10 overflow=block
		queue create retried delivery_limit=5 dead_letter_queue=dead
		queue pause large
		policy put slow --pattern slow.> redelivery_delay=1s
		exchange create events --type topic
		binding create events orders order.#
		topic create prices
		subscription create audit prices --client-id billing --selector amount>0
		factory put jms/Factory
		message publish orders checkpointed --header amount:=5
		message publish --topic prices subscribed --header amount:=5`) {
		pabal(t, append(strings.Fields(line), "--url", p.Addr())...)
	}
}

// fill stores a message in each protocol's format, and in each state.
func fill(t *testing.T, p *harness.Process) {
	agent := jms.Start(t)
	send := func(c *jms.Client, text string) {
		c.Call(jms.Request{Do: "send", Destination: "orders", Letter: jms.Letter{
			Text: text, Properties: map[string]any{"city": "서울", "amount": 1.5}, CorrelationID: "c", Group: text, Persistent: true, TTL: ninetyYears,
		}})
	}
	for _, provider := range []string{jms.OpenWire, jms.Core, jms.Qpid} {
		send(agent.Connect(t, provider, p.Addr(), ""), provider)
	}
	c := stomp.Dial(t, p.Addr()).Connect()
	c.Send("/queue/orders", "STOMP", "persistent:true", "city:서울")
	c.Send("/queue/later", "scheduled", "persistent:true", fmt.Sprint("AMQ_SCHEDULED_DELAY:", ninetyYears))
	c.Send("/queue/retried", "dead", "persistent:true")
	c.Send("/queue/retried", "failed once", "persistent:true")

	conn, err := amqp.Dial(p.AMQP())
	must(t, err)
	ch, err := conn.Channel()
	must(t, err)
	for _, requeue := range []bool{false, true} {
		d, _, err := ch.Get("retried", false)
		must(t, errors.Join(err, d.Reject(requeue)))
	}
	must(t, conn.Close())

	xa := agent.Connect(t, jms.OpenWire, p.Addr(), "xa")
	xa.Do("start")
	send(xa, "prepared")
	xa.Do("end", "prepare")
}

func zipDir(t *testing.T, dir, file string) {
	f, err := os.Create(file)
	must(t, err)
	archive := zip.NewWriter(f)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), f.Close()))
}

// writeNode grows a cluster from a journal, and keeps the first node's files.
func writeNode(t *testing.T, data, file string) {
	nodes := []string{"127.77.0.1:7400", "127.77.0.2:7400", "127.77.0.3:7400"}
	var running []*exec.Cmd
	for i, dir := range []string{data, t.TempDir(), t.TempDir()} {
		cmd := exec.CommandContext(t.Context(), harness.Binary(t), "serve", "--data", dir, "--journal-file-size", "64KiB",
			"--listen", nodes[i][:len(nodes[i])-1]+"2", "--cluster", strings.Join(nodes, ","), "--cluster-listen", nodes[i])
		cmd.Env = []string{"PABAL_CLUSTER_SECRET=" + strings.Repeat("s", 32)}
		must(t, cmd.Start())
		running = append(running, cmd)
	}
	first := login + "@127.77.0.1:7402"
	harness.Eventually(t, "the cluster", func() bool { return exec.Command(harness.Binary(t), "status", "--url", first).Run() == nil })
	for _, cmd := range running {
		_, _ = cmd.Process.Kill(), cmd.Wait() // which reports the signal
	}
	zipDir(t, data, file)
}
