package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
)

func publish(a api, queue string, bodies ...string) {
	a.Helper()
	for _, body := range bodies {
		do(a, admin.Publish, admin.NewMessage{Queue: queue, Body: body})
	}
}

func bodies(a api, s admin.Selection) string {
	a.Helper()
	var list []string
	for _, m := range do(a, admin.Browse, admin.Browsing{Selection: s}).Items {
		list = append(list, *m.Body)
	}
	return strings.Join(list, " ")
}

func TestAsOfLeavesOutWhatArrivedLater(t *testing.T) {
	a, _ := start(t, "[[queue]]\nname = 'q'\nmax_priority = 9")
	publish(a, "q", "a", "b")
	now := admin.Selection{Name: "q"}
	count, page := do(a, admin.CountMessages, now), do(a, admin.Browse, admin.Browsing{Selection: now})
	equal(a, "the count", count.Messages, 2)
	do(a, admin.Publish, admin.NewMessage{Queue: "q", Body: "urgent", Headers: admin.Headers{Priority: 9}})
	publish(a, "q", "c")

	equal(a, "as of the browse", bodies(a, admin.Selection{Name: "q", AsOf: page.AsOf}), "a b")
	then := admin.Selection{Name: "q", AsOf: count.AsOf}
	equal(a, "the same count again", do(a, admin.CountMessages, then), count)
	equal(a, "deleted", do(a, admin.RemoveMessages, admin.Batch{Selection: then, All: true}).Messages, 2)
	equal(a, "what is left", bodies(a, now), "urgent c")
}

func TestAJobThatStopsAtALimitFailsItsRequest(t *testing.T) {
	a, _ := start(t, "[[queue]]\nname = 'from'\n[[queue]]\nname = 'to'\nmax_messages = 2\noverflow = 'drop-oldest'")
	publish(a, "from", "a", "b", "c", "d", "e")
	move := func() (failure admin.Error) {
		status, answer := a.raw("POST /api/v1/queues/from/messages/move", `{"to": "to", "all": true, "wait_ms": 60000}`)
		equal(a, "the status", status, http.StatusInsufficientStorage)
		a.ok(json.Unmarshal([]byte(answer), &failure))
		equal(a, "the answer says how many are left: "+answer, strings.Contains(failure.Detail, "3"), true)
		return failure
	}
	failure := move()
	equal(a, "moved", failure.Messages, 2)
	job := do(a, admin.GetJob, admin.JobRequest{ID: failure.Job})
	equal(a, "the job", fmt.Sprint(job.State, " ", job.Messages, " ", job.Error), "failed 2 "+failure.Detail)
	equal(a, "moved to the full queue", move().Messages, 0)
	equal(a, "the target", bodies(a, admin.Selection{Name: "to"}), "a b")
	equal(a, "the source", bodies(a, admin.Selection{Name: "from"}), "c d e")
}

func TestAnUndoNamesTheQueueThatItFills(t *testing.T) {
	a, b := start(t)
	do(a, admin.CreateQueue, admin.NewQueue{Queue: define.Queue{Name: "q"}})
	publish(a, "q", "a", "b")
	id := do(a, admin.DeleteQueue, admin.QueueDeletion{Purge: admin.Purge{Name: "q"}}).Undo
	_, ch := a.channel(b.AMQP(), amqp.Config{})
	must(ch.QueueDeclare("q", false, false, false, false, nil))

	into := fmt.Sprint("q.restored-", id)
	equal(a, "the listed queue", do(a, admin.ListUndoables, admin.Listing{}).Items[0].Into, into)
	_, page := a.raw("GET /storage", "")
	equal(a, "the console names it", strings.Contains(page, into), true)
	equal(a, "the job's queue", do(a, admin.Undo, admin.JobRequest{ID: id}).Queue, into)
	equal(a, "its messages", bodies(a, admin.Selection{Name: into}), "a b")
}
