package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
)

const maxErrorBytes = 64 << 10

// Client is an admin.Caller that reaches a broker over HTTP. An error that is no *admin.Error is the network's.
type Client struct {
	URL            string // the scheme, the host and the port
	User, Password string // none if both are empty
	Language       string // as in Accept-Language
	Transport      http.RoundTripper
}

// Call implements admin.Caller.
func (c *Client) Call(ctx context.Context, op *admin.Operation, request, result any) error {
	r, err := c.Request(ctx, op, request)
	if err != nil {
		return err
	}
	response, err := c.Transport.RoundTrip(r) //nolint:bodyclose // a download's Write closes it
	if err != nil {
		return err
	}
	if download, ok := result.(*admin.Download); ok && response.StatusCode == http.StatusOK {
		download.ContentType, download.Write = response.Header.Get("Content-Type"), func(w io.Writer) error {
			defer response.Body.Close()
			_, err := io.Copy(w, response.Body)
			return err
		}
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return failure(response)
	}
	decoder := json.NewDecoder(response.Body)
	if decoder.UseNumber(); response.StatusCode != http.StatusNoContent {
		return decoder.Decode(result)
	}
	return nil
}

func failure(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough without it
	if e := new(admin.Error); json.Unmarshal(text, e) == nil && e.Detail != "" {
		return e
	}
	return admin.Errorf(response.StatusCode, "the server answered %s: %.200s", response.Status, bytes.TrimSpace(text))
}

// Request returns the HTTP request for an operation.
func (c *Client) Request(ctx context.Context, op *admin.Operation, request any) (*http.Request, error) {
	path, query := op.Path, url.Values{}
	for name, f := range fieldsOf(op.Request) {
		value := reflect.ValueOf(request).FieldByIndex(f.Index)
		switch inPath := "{" + name + "}"; {
		case strings.Contains(op.Path, inPath) && value.IsZero():
			return nil, admin.Invalid(name, "it is required")
		case strings.Contains(op.Path, inPath):
			path = strings.Replace(path, inPath, escape(fmt.Sprint(value)), 1)
		case hasBody(op) || value.IsZero():
		case value.Kind() == reflect.Slice:
			for _, item := range value.Seq2() {
				query.Add(name, fmt.Sprint(item))
			}
		default:
			query.Set(name, fmt.Sprint(value))
		}
	}
	var body bytes.Buffer
	if hasBody(op) {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return nil, admin.Invalid("", "%v", err)
		}
	}
	r, err := http.NewRequestWithContext(ctx, op.Method, strings.TrimSuffix(c.URL+Prefix+path+"?"+query.Encode(), "?"), &body)
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept-Language", c.Language)
	if c.User+c.Password != "" {
		r.SetBasicAuth(c.User, c.Password)
	}
	return r, nil
}
