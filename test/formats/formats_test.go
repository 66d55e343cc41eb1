// Package formats_test opens what each release has stored, and finds all of it. A directory of testdata is written
// once, by the release that it is named for, and never changed:
//
//	go test -tags interop -run TestWhatThisVersionStores ./test/formats -write testdata/VERSION
package formats_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/test/harness"
)

// Every fixture has this administrator.
const login = "ops:fixture"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pabal(t *testing.T, args ...string) { harness.Run(t, ".", nil, harness.Binary(t), args...) }

func eachRelease(t *testing.T, test func(t *testing.T, dir string)) {
	releases, _ := filepath.Glob("testdata/*")
	if len(releases) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range releases {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func TestFilesOfEveryRelease(t *testing.T) { eachRelease(t, openFiles) }

func openFiles(t *testing.T, dir string) {
	for name, load := range map[string]func(t *testing.T, data string){
		"journal": func(t *testing.T, data string) { unzip(t, filepath.Join(dir, "journal.zip"), data) },
		"backup": func(t *testing.T, data string) {
			pabal(t, "restore", filepath.Join(dir, "backup.pabal"), "--data", data)
		},
		"cluster node": func(t *testing.T, data string) {
			unzip(t, filepath.Join(dir, "node.zip"), data)
			pabal(t, "cluster", "recover", "--data", data, "--accept-loss")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.Spawn(t)
			p.Kill()
			must(t, os.RemoveAll(p.Data()))
			load(t, p.Data())
			p.Start()
			expectWhole(t, p, dir)
		})
	}
}

func unzip(t *testing.T, file, dir string) {
	archive, err := zip.OpenReader(file)
	must(t, err)
	must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
}

func get(t *testing.T, address, path string) (answer map[string]any) {
	t.Helper()
	response, err := http.Get("http://" + login + "@" + address + "/api/v1" + path)
	must(t, err)
	defer response.Body.Close()
	if must(t, json.NewDecoder(response.Body).Decode(&answer)); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v", path, answer)
	}
	return answer
}

func items(t *testing.T, address, path string) []any { return get(t, address, path)["items"].([]any) }

// contents returns what the API shows of the stored state.
func contents(t *testing.T, address string) map[string]any {
	messages, prepared := map[string]any{}, []any{}
	for _, q := range items(t, address, "/queues?kind=all") {
		name := q.(map[string]any)["name"].(string)
		list := items(t, address, "/queues/"+url.PathEscape(name)+"/messages")
		for _, m := range list {
			delete(m.(map[string]any), "redelivered") // an unclean stop may set it
		}
		messages[name] = list
	}
	for _, branch := range items(t, address, "/transactions") {
		prepared = append(prepared, branch.(map[string]any)["xid"])
	}
	return map[string]any{"definitions": get(t, address, "/definitions"), "messages": messages, "prepared": prepared}
}

// covers reports what is wanted and not there. A later release may show more fields.
func covers(t *testing.T, path string, got, want any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			covers(t, path+"/"+name, fields[name], value)
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(want) {
			t.Fatalf("%s has %d items; want %d", path, len(list), len(want))
		}
		for i := range want {
			covers(t, fmt.Sprint(path, "/", i), list[i], want[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v; want %v", path, got, want)
		}
	}
}

// expectWhole compares a broker with a release's contents.json, and puts what it holds to use.
func expectWhole(t *testing.T, p *harness.Process, dir string) {
	var want map[string]any
	text, err := os.ReadFile(filepath.Join(dir, "contents.json"))
	must(t, errors.Join(err, json.Unmarshal(text, &want)))
	covers(t, "", contents(t, p.Addr()), want)

	for _, xid := range want["prepared"].([]any) {
		pabal(t, "transaction", "commit", xid.(string), "--yes", "--url", login+"@"+p.Addr())
	}
	conn, err := amqp.Dial("amqp://" + login + "@" + p.Addr())
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	for _, m := range append(want["messages"].(map[string]any)["orders"].([]any), map[string]any{"body": "prepared"}) {
		d, _, err := ch.Get("orders", true)
		if must(t, err); string(d.Body) != m.(map[string]any)["body"] {
			t.Errorf("got %q; want %v", d.Body, m)
		}
	}
}
