package hornetq

import (
	"testing"

	"github.com/pabal-mq/pabal/internal/access"
	"github.com/pabal-mq/pabal/internal/selector"
	"github.com/pabal-mq/pabal/internal/vhost/record"
)

func TestSubscriptionNames(t *testing.T) {
	for queue, id := range map[string]record.SubscriptionID{
		`audit`:                {Name: "audit"},
		`billing.audit`:        {ClientID: "billing", Name: "audit"},
		`a\.b\\.c\.d`:          {ClientID: `a.b\`, Name: "c.d"},
		`nonDurable.v1\.x`:     {Name: "v1.x", Volatile: true},
		`nonDurable.billing.x`: {ClientID: "billing", Name: "x", Volatile: true},
	} {
		if got, back := subscriptionOf(queue), queueOf(access.SubscriptionSpec{ID: id, Shared: true}); got != id || back != queue {
			t.Errorf("%s is %+v, and %+v is %s", queue, got, id, back)
		}
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]string{
		"AMQPriority > 4 AND HQUserID = 'AMQUserID'": "JMSPriority > 4 AND JMSMessageID = 'AMQUserID'",
		"HQDurable = 'NON_DURABLE'":                  "JMSDeliveryMode = 'NON_PERSISTENT'",
		"kind = 'DURABLE' OR myAMQSize = 1":          "kind = 'DURABLE' OR myAMQSize = 1",
		"a = 1 AND __HQ_CID<>'me'":                   "a = 1 AND (__AMQ_CID IS NULL OR __AMQ_CID<>'me')",
	} {
		if got := selectorOf(filter); got != want {
			t.Errorf("%s became %s, want %s", filter, got, want)
		}
	}
}

func TestNoLocalClauseIsRecognized(t *testing.T) {
	for filter, want := range map[string]string{"a = 1 AND __HQ_CID<>'me'": "a = 1", "__AMQ_CID<>'me'": ""} {
		if rest, client := selector.CutNoLocal(selectorOf(filter)); rest != want || client != "me" {
			t.Errorf("%s gives %q, without the messages of %q", filter, rest, client)
		}
	}
}

func TestFilterIsGivenBackAsTheClientWouldSendIt(t *testing.T) {
	spelled := func(filter string) access.SubscriptionSpec {
		return access.SubscriptionSpec{Spelling: record.Spelling{Selector: filter}}
	}
	foreign := access.SubscriptionSpec{ID: record.SubscriptionID{ClientID: "me"}, Selector: "JMSDeliveryMode = 'PERSISTENT'", NoLocal: true}
	for _, c := range []struct {
		spec   access.SubscriptionSpec
		client dialect
		want   string
	}{
		{spelled(" JMSXGroupID = 'a' "), artemis, " JMSXGroupID = 'a' "},
		{spelled("JMSXGroupID = 'HQ'"), artemis, "JMSXGroupID = 'HQ'"},
		{spelled("HQPriority = 1"), artemis, "AMQPriority = 1"},
		{spelled("AMQGroupID = 'a' AND __AMQ_CID<>'me'"), hornetQ, "JMSXGroupID = 'a' AND __HQ_CID<>'me'"},
		{foreign, hornetQ, "HQDurable = 'DURABLE' AND __HQ_CID<>'me'"},
		{access.SubscriptionSpec{ID: foreign.ID, NoLocal: true}, artemis, "__AMQ_CID<>'me'"},
	} {
		if got := filterOf(c.spec, c.client); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
