package httpapi

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/pabal-mq/pabal/internal/admin"
)

func FuzzRequest(f *testing.F) {
	for i := range admin.Operations() {
		f.Add(uint(i), "ids=1,2&now&selector=a", "\uFEFF"+`{"name": "q", "set": {"ttl": 1}}`)
	}
	f.Fuzz(func(t *testing.T, i uint, query, body string) {
		op := admin.Operations()[i%uint(len(admin.Operations()))]
		r := httptest.NewRequest(op.Method, "/", strings.NewReader(body))
		r.URL.RawQuery = query
		request, err := readRequest(op, httptest.NewRecorder(), r, nil)
		if err == nil && reflect.TypeOf(request) != op.Request || err != nil && admin.AsError(err).Status >= http.StatusInternalServerError {
			t.Errorf("got %T, %v", request, err)
		}
	})
}
