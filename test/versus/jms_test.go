//go:build long && linux

package versus_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/peer"
)

// The figures that show whether the client is the limit. It is if its busiest thread is never idle, or if the rate is
// near the ceiling: what it would reach with every core to itself, beside a broker that cost nothing.
const (
	busiestThread = "% busy is the client's busiest thread"
	clientCeiling = "messages a second is the client's ceiling"
)

// jmsWorkloads holds the properties of java/src/main/java/Load.java.
var jmsWorkloads = []struct{ name, properties string }{
	{"transient", ""},
	{"durable", "-Dpersistent=true -Dbatch=256"},
	{"one-by-one", "-Dpersistent=true"},
	{"32-producers", "-Dpersistent=true -Dproducers=32"},
	{"fan-out", "-Dpersistent=true -Dbatch=256 -Dsubscriptions=10"},
}

func TestCore(t *testing.T) {
	classpath := buildJava(t)
	compareJMS(t, classpath, "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory",
		"Artemis", func(t testing.TB) *peer.Broker { return peer.Artemis(t, classpath) })
}

func TestOpenWire(t *testing.T) {
	compareJMS(t, buildJava(t), "org.apache.activemq.ActiveMQConnectionFactory", "ActiveMQ", peer.ActiveMQ)
}

// buildJava compiles the Maven project, and returns its classpath.
func buildJava(t *testing.T) string {
	harness.Run(t, "java", nil, "mvn", "--batch-mode", "--quiet", "compile")
	target, err := filepath.Abs("java/target")
	must(t, err)
	jars, err := os.ReadFile(filepath.Join(target, "classpath"))
	must(t, err)
	return filepath.Join(target, "classes") + ":" + string(jars)
}

// compareJMS runs each workload with one client, on a new Pabal and then on a new broker of the client's own project.
func compareJMS(t *testing.T, classpath, factory, name string, start func(testing.TB) *peer.Broker) {
	for _, w := range jmsWorkloads {
		load := func(t *testing.T, address string, pid int) {
			measureJava(t, slices.Concat(strings.Fields(w.properties), []string{"-cp", classpath, "Load", factory, "tcp://" + address, fmt.Sprint(pid)}))
		}
		t.Run(w.name, func(t *testing.T) {
			t.Run("Pabal", func(t *testing.T) {
				p := harness.Spawn(t)
				load(t, p.Addr(), p.Pid())
			})
			t.Run(name, func(t *testing.T) {
				b := start(t)
				load(t, b.Addr, b.Pid())
			})
		})
	}
}

// measureJava has one virtual machine make all the runs, so that the first warms it up.
func measureJava(t *testing.T, args []string) {
	output := harness.Run(t, "", nil, "java", append([]string{
		"-Xmx1G", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", fmt.Sprint("-Druns=", 1+*runs), fmt.Sprint("-Dnanos=", runTime.Nanoseconds()),
	}, args...)...)
	reports := json.NewDecoder(strings.NewReader(output))
	measure(t, func() figures {
		var r struct {
			Messages                               float64
			Elapsed, Broker, Client, BusiestThread time.Duration
		}
		if err := reports.Decode(&r); err != nil {
			t.Fatalf("%v in the output of the load:\n%s", err, output)
		}
		return figures{
			perSecond:     r.Messages / r.Elapsed.Seconds(),
			brokerCPU:     float64(r.Broker.Microseconds()) / r.Messages,
			clientCPU:     float64(r.Client.Microseconds()) / r.Messages,
			busiestThread: 100 * r.BusiestThread.Seconds() / r.Elapsed.Seconds(),
			clientCeiling: r.Messages / r.Client.Seconds() * float64(runtime.NumCPU()),
		}
	})
}
