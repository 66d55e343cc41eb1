// Package jms lets a test in Go use the stock JMS clients of ActiveMQ, Artemis and Qpid. It needs Java and Maven.
package jms

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
)

// The providers.
const (
	OpenWire = "OpenWire"
	Core     = "Core"
	Qpid     = "Qpid"
)

// Letter is a message as an application sees it. One of Text, Bytes and Map is its body.
type Letter struct {
	Text       string         `json:",omitempty"`
	Bytes      []byte         `json:",omitempty"`
	Map        map[string]any `json:",omitempty"`
	Properties map[string]any `json:",omitempty"`

	ID, CorrelationID, Type, Group string `json:",omitempty"`

	Priority   int
	Persistent bool
	TTL        int64 // in milliseconds
}

// Request is one step of a client. Agent.java lists what it can do. A destination is a queue's name, or /topic/NAME.
type Request struct {
	Do, Destination, Selector string `json:",omitempty"`
	Letter                    Letter

	Client                  int
	Provider, Address, Mode string
}

// Agent is a Java process that ends with its test. It does one thing at a time.
type Agent struct {
	requests *json.Encoder
	answers  *json.Decoder
	clients  int
}

// Start starts an agent.
func Start(t testing.TB) *Agent {
	t.Helper()
	dir, list := filepath.Join(harness.Root(t), "test", "cross", "jms"), filepath.Join(t.TempDir(), "classpath")
	harness.Run(t, dir, nil, "mvn", "--batch-mode", "--quiet",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath", "-Dmdep.outputFile="+list)
	classPath, listErr := os.ReadFile(list)
	java := exec.Command("java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", string(classPath), "Agent.java")
	var log strings.Builder
	java.Dir, java.Stderr = dir, &log
	in, inErr := java.StdinPipe()
	out, outErr := java.StdoutPipe()
	if err := errors.Join(listErr, inErr, outErr, java.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), java.Wait()); err != nil {
			t.Errorf("the agent ended with %v:\n%s", err, &log)
		}
	})
	return &Agent{requests: json.NewEncoder(in), answers: json.NewDecoder(out)}
}

// Client is a JMS connection with one session. Its methods fail the test on any error.
type Client struct {
	t      testing.TB
	agent  *Agent
	number int
}

// Connect opens a client, which ends with its test. Its mode is "", "transacted", "xa", "async" for sends that do not
// wait, or "named" for the client id "me".
func (a *Agent) Connect(t testing.TB, provider, address, mode string) *Client {
	t.Helper()
	a.clients++
	c := &Client{t: t, agent: a, number: a.clients}
	t.Cleanup(func() { c.Do("close") })
	c.Call(Request{Do: "open", Provider: provider, Address: address, Mode: mode})
	return c
}

// Do takes steps that have no arguments.
func (c *Client) Do(steps ...string) {
	c.t.Helper()
	for _, step := range steps {
		c.Call(Request{Do: step})
	}
}

// Call takes a step. After a send the result has the message's id.
func (c *Client) Call(r Request) Letter {
	c.t.Helper()
	var answer struct {
		Error  string
		Letter Letter
	}
	r.Client = c.number
	if err := errors.Join(c.agent.requests.Encode(r), c.agent.answers.Decode(&answer)); err != nil || answer.Error != "" {
		c.t.Fatalf("%s: %s %v", r.Do, answer.Error, err)
	}
	return answer.Letter
}
