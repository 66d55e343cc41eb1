//go:build linux

package audit

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// The ledger is given two letters of one transaction, a and b, and must name what is wrong with their deliveries.
func TestLedgerFindsFaults(t *testing.T) {
	type delivery struct {
		id, account string
		receipt
	}
	took := func(id string, change ...func(*delivery)) delivery {
		d := delivery{id, "q", receipt{queue: "q", stream: "q", verdict: acknowledge, heard: true, at: time.Unix(2, 0)}}
		for _, apply := range change {
			apply(&d)
		}
		return d
	}
	flagged := func(d *delivery) { d.redelivered = true }
	requeued := func(d *delivery) { d.verdict = requeue }
	drained := func(d *delivery) { d.drained = true }
	for name, test := range map[string]struct {
		outcome    outcome
		deliveries []delivery
		want       string
	}{
		"all is well":         {confirmed, []delivery{took("a", requeued), took("b"), took("a", flagged)}, ""},
		"again after a crash": {confirmed, []delivery{took("a"), took("b"), took("a", flagged, func(d *delivery) { d.era = 1 })}, ""},
		"none unanswered":     {unanswered, nil, ""},
		"lost":                {confirmed, []delivery{took("a")}, "lost from q"},
		"lost once requeued":  {confirmed, []delivery{took("a"), took("b", requeued)}, "lost from q"},
		"half a transaction":  {unanswered, []delivery{took("b")}, "not atomic"},
		"refused":             {refused, []delivery{took("a")}, "refused but delivered in q"},
		"unflagged":           {confirmed, []delivery{took("a"), took("b", requeued), took("b")}, "twice unflagged in q"},
		"doubled":             {confirmed, []delivery{took("a"), took("b"), took("b", flagged)}, "acknowledged twice in q"},
		"overtaken":           {confirmed, []delivery{took("b"), took("a")}, "out of order in q"},
		"lost its place":      {confirmed, []delivery{took("b", drained), took("a", drained, flagged)}, "out of order in q"},
		"invented":            {unanswered, []delivery{took("c")}, "never sent"},
		"misrouted":           {unanswered, []delivery{took("a", func(d *delivery) { d.account = "r" })}, "misrouted in r"},
		"early":               {confirmed, []delivery{took("a"), took("b", func(d *delivery) { d.at = time.Unix(0, 0) })}, "early in q"},
	} {
		l := newLedger()
		for i, id := range []string{"a", "b"} {
			l.send(&letter{id: id, sequence: i, must: []string{"q"}, unit: "tx", notBefore: time.Unix(1, 0)})
			l.answer(id, test.outcome)
		}
		for _, d := range test.deliveries {
			l.receive(d.id, d.account, &d.receipt)
		}
		l.balance(false)
		if got := strings.Join(slices.Sorted(maps.Keys(l.faults)), "; "); got != test.want {
			t.Errorf("%s: found %q, want %q", name, got, test.want)
		}
	}
}
