package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/store/backup"
)

// BackupPath is where a broker serves its backup.
const BackupPath = "/api/v1/backup"

// backupStall is how long a client may take over one write. The store keeps old data for it meanwhile.
const backupStall = time.Minute

func (t *term) backup(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := backup.Write(steady{w}, t.durable); err != nil {
		t.Logger.Warn("a backup was not finished", "remote", r.RemoteAddr, "error", err)
	}
}

// steady is a response that may take any time, as long as it makes progress.
type steady struct{ http.ResponseWriter }

func (w steady) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupStall)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

// loopbackOnly also checks Host, because a web page can make its own name resolve to loopback.
func loopbackOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		remote, _ := netip.ParseAddrPort(r.RemoteAddr)
		host := (&url.URL{Host: r.Host}).Hostname()
		if !auth.Local(net.TCPAddrFromAddrPort(remote)) || host != "localhost" && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "this is served only on the broker's machine, as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}
