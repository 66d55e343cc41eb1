package cli

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestAnyDeliveryHasAJSONForm(t *testing.T) {
	got, err := json.Marshal(lineOf(&amqp.Delivery{
		Timestamp: time.Unix(1_700_000_000_123, 0),
		Headers:   amqp.Table{"a": []any{math.NaN(), amqp.Decimal{Scale: 2, Value: 150}, time.Unix(1<<50, 0)}},
	}))
	for _, want := range []string{`"body":""`, `["NaN",1.5,"`, `"timestamp":"2023-11-14T22:13:20.123Z"`} {
		if !strings.Contains(string(got), want) {
			t.Errorf("got %s, %v; want %s in it", got, err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"body":"x","headers":{"a":[1,2.5,null,{"b":true}]},"timestamp":"2030-01-02T03:04:05Z"}`)
	f.Add(`{"body_base64":"/w=="} x`)
	f.Fuzz(func(t *testing.T, line string) {
		var r messageLine
		if r.parse([]byte(line)) != nil {
			return
		}
		if err := r.publishing().Headers.Validate(); err != nil {
			t.Errorf("accepted headers that cannot be sent: %v", err)
		}
	})
}
