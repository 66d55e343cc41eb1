package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// messageLine is a message as one line of JSON. What receive prints, send takes.
type messageLine struct {
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"body_base64,omitempty"` // instead, if the body is not UTF-8

	Headers         map[string]any `json:"headers,omitempty"`
	Persistent      bool           `json:"persistent"`
	Priority        uint8          `json:"priority,omitempty"`
	ContentType     string         `json:"content_type,omitempty"`
	ContentEncoding string         `json:"content_encoding,omitempty"`
	MessageID       string         `json:"message_id,omitempty"`
	CorrelationID   string         `json:"correlation_id,omitempty"`
	ReplyTo         string         `json:"reply_to,omitempty"`
	Expiration      string         `json:"expiration,omitempty"`
	Timestamp       time.Time      `json:"timestamp,omitzero"`
	Type            string         `json:"type,omitempty"`
	UserID          string         `json:"user_id,omitempty"`
	AppID           string         `json:"app_id,omitempty"`

	// Delivery says how the message reached receive, and is no part of it.
	Delivery struct {
		Exchange    string `json:"exchange"`
		RoutingKey  string `json:"routing_key"`
		Redelivered bool   `json:"redelivered"`
	} `json:"delivery"`
}

func lineOf(d *amqp.Delivery) messageLine {
	r := messageLine{
		Persistent: d.DeliveryMode == amqp.Persistent, Priority: d.Priority,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		MessageID: d.MessageId, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		Timestamp: d.Timestamp.UTC(), Type: d.Type, UserID: d.UserId, AppID: d.AppId,
		Headers: mapValues(d.Headers, toJSON).(amqp.Table),
	}
	r.Delivery.Exchange, r.Delivery.RoutingKey, r.Delivery.Redelivered = d.Exchange, d.RoutingKey, d.Redelivered
	if d.Timestamp.Year() > 9999 { // many clients put milliseconds where AMQP has seconds
		r.Timestamp = time.UnixMilli(d.Timestamp.Unix()).UTC()
	}
	if !fitsJSON(r.Timestamp) {
		r.Timestamp = time.Time{}
	}
	r.setBody(d.Body)
	return r
}

func (r *messageLine) setBody(body []byte) {
	if utf8.Valid(body) {
		r.Body = new(string(body))
	} else {
		r.BodyBase64 = body
	}
}

// parse reads a line over r, whose fields are the defaults.
func (r *messageLine) parse(line []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(r); err != nil {
		return explainJSON(err)
	}
	if rest := bytes.TrimSpace(line[decoder.InputOffset():]); len(rest) > 0 {
		return errors.New("text follows the JSON object; put each message on a line of its own")
	}
	if r.Body != nil && r.BodyBase64 != nil {
		return errors.New("give body or body_base64, not both")
	}
	return nil
}

func explainJSON(err error) error {
	if e, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf(`timestamp cannot be %.64q: write it like "2030-01-02T03:04:05Z"`, e.Value)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field != "" {
		allowed := map[reflect.Kind]string{
			reflect.Uint8: "a whole number from 0 to 255", reflect.Bool: "true or false",
			reflect.Map: "an object", reflect.Struct: "an object",
		}[e.Type.Kind()]
		return fmt.Errorf("%s cannot be a JSON %.64s: it must be %s", e.Field, e.Value, cmp.Or(allowed, "a string"))
	}
	return fmt.Errorf(`%w; with --json each line is one message, like {"body": "text"}; without it, JSON is sent as the body`, err)
}

func (r *messageLine) publishing() amqp.Publishing {
	p := amqp.Publishing{
		Body: r.BodyBase64, DeliveryMode: amqp.Transient, Priority: r.Priority,
		ContentType: r.ContentType, ContentEncoding: r.ContentEncoding,
		MessageId: r.MessageID, CorrelationId: r.CorrelationID, ReplyTo: r.ReplyTo, Expiration: r.Expiration,
		Timestamp: r.Timestamp, Type: r.Type, UserId: r.UserID, AppId: r.AppID,
		Headers: mapValues(r.Headers, fromJSON).(amqp.Table),
	}
	if r.Body != nil {
		p.Body = []byte(*r.Body)
	}
	if r.Persistent {
		p.DeliveryMode = amqp.Persistent
	}
	return p
}

// mapValues copies a header value, and converts all in it that is not a table or an array.
func mapValues(value any, convert func(any) any) any {
	switch v := value.(type) {
	case map[string]any:
		return mapValues(amqp.Table(v), convert)
	case amqp.Table:
		table := make(amqp.Table, len(v))
		for name, field := range v {
			table[name] = mapValues(field, convert)
		}
		return table
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = mapValues(item, convert)
		}
		return array
	}
	return convert(value)
}

// toJSON turns the values that JSON has no form for into text.
func toJSON(value any) any {
	if !fitsJSON(value) {
		return fmt.Sprint(value)
	}
	if d, ok := value.(amqp.Decimal); ok {
		return float64(d.Value) / math.Pow10(int(d.Scale))
	}
	return value
}

func fitsJSON(value any) bool {
	_, err := json.Marshal(value)
	return err == nil
}

// fromJSON keeps whole numbers whole, for selectors and x-delay.
func fromJSON(value any) any {
	if number, ok := value.(json.Number); ok {
		if n, err := number.Int64(); err == nil {
			return n
		}
		value, _ = number.Float64()
	}
	return value
}
