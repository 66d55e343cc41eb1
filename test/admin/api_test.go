package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/test/harness"
)

func TestAWrongRequestNamesItsField(t *testing.T) {
	a, _ := start(t, `max_message_size = "1KiB"`)
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "orders"}})
	for _, c := range []struct{ route, body, want string }{
		{"GET /queues/ordres", "", "404 name orders"},
		{"GET /queues?vhost=nope", "", "404 vhost "},
		{"GET /queues?limit=10001", "", "400 limit "},
		{"GET /queues?limit=many", "", "400 limit "},
		{"GET /queues?limit=1&limit=2", "", "400 limit "},
		{"GET /queues?offset=-1", "", "400 offset "},
		{"GET /queues?srot=name", "", "400 srot sort"},
		{"GET /queues?sort=size", "", "400 sort "},
		{"GET /queues/%FF", "", "400 name "},
		{"GET /queues/orders/messages?selector=a+%3D", "", "400 selector "},
		{"GET /queues/orders/messages?cursor=x", "", "400 cursor "},
		{"GET /queues/orders/messages?ids=1,x", "", "400 ids "},
		{"GET /connections/x", "", "400 id "},
		{"GET /nothing", "", "404  "},
		{"PUT /queues", "", "405  "},
		{"POST /queues", "", "400 name "},
		{"POST /queues", `{"name": 1}`, "400 name "},
		{"POST /queues", `{"nmae": "q"}`, "400 nmae name"}, //nolint:misspell // on purpose
		{"POST /queues", `{"name": "q",}`, "400  "},
		{"POST /queues", `{"name": "q"} {}`, "400  "},
		{"POST /queues", `{"name": "` + strings.Repeat("x", 1025) + `"}`, "400 name "},
		{"POST /queues", `{"name": "` + strings.Repeat("x", 1<<20) + `"}`, "413  "},
		{"POST /queues", `{"name": "q", "settings": ` + strings.Repeat("[", 100_000), "400  "},
		{"POST /queues", `{"name": "q", "settings": {"max_messages": -2}}`, "400 settings.max_messages "},
		{"POST /queues", `{"name": "q", "selector": "("}`, "400 selector "},
		{"POST /queues", `{"name": "orders"}`, "409 name "},
		{"POST /queues/orders/messages/remove", `{"selector": " "}`, "400 all "},
		{"POST /queues/orders/messages/remove", `{"ids": []}`, "400 all "},
		{"POST /queues/orders/messages/remove", `{"ids": ["x"]}`, "400 ids "},
		{"POST /queues/orders/messages/move", `{"all": true, "to": "nope"}`, "404 to "},
		{"POST /queues", `{"name": "q", "settings": {"dead_letter_queue": ["a"]}}`, "400 settings.dead_letter_queue "},
		{"POST /exchanges", `{"name": "x", "type": "round"}`, "400 type "},
		{"POST /exchanges", `{"name": "x", "type": 1}`, "400 type "},
		{"POST /exchanges?name=x&type=round", "", "400 type "},
		{"POST /bindings", `{"exchange": "amq.match", "queue": "orders", "headers": {"a": [1]}}`, "400 headers.a "},
		{"PUT /virtual-topics", `{"prefix": "G"}`, "400 prefix "},
		{"DELETE /virtual-topics/Consumer.*.VirtualTopic.%3E", "", "409 name "},
		{"PUT /composites/c", `{"to": []}`, "400 to "},
		{"PUT /composites/c", `{"to": [{"name": "q", "selector": "("}]}`, "400 to "},
		{"PUT /composites/c", `{"to": [{"name": "q"}], "forward_onl": true}`, "400 forward_onl forward_only"},
		{"DELETE /composites/c", "", "404 name "},
		{"PUT /policies/p", `{"regexp": "("}`, "400 regexp "},
		{"POST /bindings", `{"exchange": "amq.drect", "queue": "orders"}`, "404 exchange amq.direct"},
		{"POST /publish", `{"queue": "orders", "topic": "t"}`, "400 queue "},
		{"POST /publish", `{"queue": "orders", "priority": 256}`, "400 priority "},
		{"POST /publish", `{"queue": "orders", "properties": {"a": [1]}}`, "400 properties.a "},
		{"POST /publish", `{"queue": "orders", "body": "` + strings.Repeat("x", 1025) + `"}`, "413 body "},
		{"POST /definitions", `{"version": 2}`, "400 version "},
		{"POST /definitions", `{"version": 1, "queues": [{"name": ""}]}`, "400 queues[0].name "},
	} {
		status, answer := a.raw(strings.Replace(c.route, " ", " /api/v1", 1), c.body)
		var e admin.Error
		a.ok(json.Unmarshal([]byte(answer), &e))
		equal(a, fmt.Sprintf("%s %.60s (%s)", c.route, c.body, e.Detail), fmt.Sprint(status, " ", e.Field, " ", e.Nearest), c.want)
	}
	equal(a, "queues", do(a, admin.ListQueues, admin.QueueListing{}).Total, 1)
}

func TestAnyNameWorksInEveryPlace(t *testing.T) {
	a, _ := start(t)
	for _, name := range []string{"/", "a/b", "a b", ".", "..", "a/../b", "%2F", "?#&+", `"'\`, "\x00\x1b\n", "주문", "{name}", "messages"} {
		do(a, admin.CreateVHost, admin.Global{Name: name})
		do(a, admin.CreateQueue, admin.NewQueue{VHost: name, Queue: define.Queue{Name: name}})
		do(a, admin.Publish, admin.NewMessage{VHost: name, Queue: name, Body: name})
		page := do(a, admin.Browse, admin.Browsing{Selection: admin.Selection{VHost: name, Name: name}})
		equal(a, "the body", *page.Items[0].Body, name)
		equal(a, "the policy", do(a, admin.PutPolicy, admin.Policy{VHost: name, Policy: policy.Policy{Name: name, Pattern: "#"}}).Name, name)
		equal(a, "the deleted", do(a, admin.DeleteQueue, admin.QueueDeletion{Purge: admin.Purge{VHost: name, Name: name}}).Queue, name)
	}
}

func TestAListIsFilteredSortedAndPaged(t *testing.T) {
	a, _ := start(t)
	d := admin.Definitions{Version: 1}
	for i := range 250 {
		d.Queues = append(d.Queues, admin.QueueDefinition{NewQueue: admin.NewQueue{Queue: define.Queue{Name: fmt.Sprintf("Q%03d", i)}}})
	}
	equal(a, "imported", do(a, admin.ImportDefinitions, d).Applied, 250)
	for _, name := range []string{"Q100", "Q200", "Q200"} {
		do(a, admin.Publish, admin.NewMessage{Queue: name})
	}
	for query, want := range map[string]string{
		"":                                  "250 100 100 Q000",
		"offset=200":                        "250 50 0 Q200",
		"match=q24&limit=3&offset=3":        "10 3 6 Q243",
		"sort=ready&descending&limit=1":     "250 1 1 Q200",
		"sort=age&descending=true&match=Q1": "100 100 0 Q100",
	} {
		_, answer := a.raw("GET /api/v1/queues?"+query, "")
		var page admin.Page[admin.Queue]
		a.ok(json.Unmarshal([]byte(answer), &page))
		equal(a, query, fmt.Sprint(page.Total, len(page.Items), page.Next, " ", page.Items[0].Name), want)
	}
}

func TestADeepQueueIsBrowsedAndSortedOutWithoutDisturbingIt(t *testing.T) {
	a, b := start(t, "[[policy]]\npattern = '#'\nmemory_low = '1KiB'\nmemory_high = '4KiB'")
	const depth = 3000
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "q"}})
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "thirds"}})
	_, ch := a.channel(b.AMQP(), amqp.Config{})
	for i := range depth {
		a.ok(ch.Publish("", "q", false, false, amqp.Publishing{Body: fmt.Append(nil, i), DeliveryMode: amqp.Persistent, Headers: amqp.Table{"rest": i % 3}}))
	}
	harness.Eventually(t, "the messages", func() bool { return do(a, admin.GetQueue, admin.Named{Name: "q"}).Ready == depth })

	seen, request := 0, admin.Browsing{Selection: admin.Selection{Name: "q", Selector: "rest = 0"}, Limit: 300}
	for more := true; more; more = request.Cursor != "" {
		page := do(a, admin.Browse, request)
		for _, m := range page.Items {
			equal(a, "a browsed body", *m.Body, fmt.Sprint(seen*3))
			seen++
		}
		request.Cursor = page.Next
	}
	equal(a, "browsed", seen, depth/3)
	job := do(a, admin.MoveMessages, admin.Move{Batch: admin.Batch{Selection: request.Selection, Patience: admin.Patience{WaitMS: 60_000}}, To: "thirds"})
	equal(a, "moved", fmt.Sprint(job.State, " ", job.Messages), "done 1000")

	b.Restart()
	_, ch = a.channel(b.AMQP(), amqp.Config{})
	deliveries, err := ch.Consume("q", "", true, false, false, false, nil)
	a.ok(err)
	for i := range depth {
		if i%3 != 0 {
			if d := <-deliveries; string(d.Body) != fmt.Sprint(i) || d.Redelivered {
				t.Fatalf("got %q, redelivered %v; want %d", d.Body, d.Redelivered, i)
			}
		}
	}
}

func TestARunningJobIsAcceptedAndDoesNotHoldUpAStop(t *testing.T) {
	a, b := start(t)
	for _, name := range []string{"from", "to"} {
		do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: name}})
		do(a, admin.Publish, admin.NewMessage{Queue: "from"})
	}
	status, _ := a.raw("POST /api/v1/queues/from/messages/move", `{"to": "to", "all": true, "rate": 0.001, "wait_ms": 1}`)
	equal(a, "the status", status, http.StatusAccepted)
	harness.Eventually(t, "the first move", func() bool { return do(a, admin.ListJobs, admin.Paging{}).Items[0].Messages == 1 })
	b.Restart()
	for _, q := range do(a, admin.ListQueues, admin.QueueListing{}).Items {
		equal(a, q.Name, q.Ready, 1)
	}
}

func TestAClientDeclaresAnImportedQueueAsItDidTheOriginal(t *testing.T) {
	a, b := start(t)
	declare := func(url string, arguments amqp.Table) error {
		_, ch := a.channel(url, amqp.Config{})
		_, err := ch.QueueDeclare("q", true, false, false, false, arguments)
		return err
	}
	arguments := amqp.Table{"x-max-length": 5, "x-queue-type": "quorum"}
	a.ok(declare(b.AMQP(), arguments))
	do(a, admin.ChangeQueue, admin.QueueChange{Name: "q", Set: policy.Layer{"max_messages": "9"}})

	second := harness.Start(t)
	copied := connect(t, second.Addr())
	do(copied, admin.ImportDefinitions, do(a, admin.ExportDefinitions, admin.None{}))
	equal(a, "another declaration is refused", declare(second.AMQP(), nil) != nil, true)
	a.ok(declare(second.AMQP(), arguments))
	equal(a, "the limit", do(copied, admin.GetQueue, admin.Named{Name: "q"}).Settings["max_messages"], "9")
	equal(a, "the declared one", do(copied, admin.ChangeQueue, admin.QueueChange{Name: "q", Unset: []string{"max_messages"}}).Settings["max_messages"], "5")
}

func TestOpenAPIDescribesEveryOperationAndResolves(t *testing.T) {
	a, _ := start(t)
	_, text := a.raw("GET /api/v1/openapi.json", "")
	var document struct {
		Paths      map[string]map[string]struct{ Parameters []struct{ Name, In string } }
		Components struct{ Schemas map[string]any }
	}
	a.ok(json.Unmarshal([]byte(text), &document))
	for _, op := range admin.Operations() {
		described, ok := document.Paths[op.Path][strings.ToLower(op.Method)]
		path := op.Path
		for _, p := range described.Parameters {
			if p.In == "path" {
				path = strings.Replace(path, "{"+p.Name+"}", "", 1)
			}
		}
		equal(a, op.Method+" "+op.Path+" is described with its path", ok && !strings.Contains(path, "{"), true)
	}
	for _, match := range regexp.MustCompile(`#/components/schemas/([^"]+)`).FindAllStringSubmatch(text, -1) {
		equal(a, match[1]+" is there", document.Components.Schemas[match[1]] != nil, true)
	}
}
