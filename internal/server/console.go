package server

import (
	"net/http"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/admin/httpapi"
	"github.com/pabal-mq/pabal/internal/console"
)

// mountConsole serves the console, and the API's metrics where Prometheus looks for them.
func (t *term) mountConsole(mux *http.ServeMux) {
	mux.Handle("/", console.New(t.admin))
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = httpapi.Prefix+admin.GetMetrics.Path, ""
		mux.ServeHTTP(w, r)
	})
}
