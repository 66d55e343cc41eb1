package server

import (
	"io"
	"net"
	"net/http"
	"time"

	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/listener"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/protocol/amqp091"
	"github.com/pabal-mq/pabal/internal/protocol/openwire"
)

// farewell is how long a client has, at a stop, to take its last replies and the notice.
const farewell = 2 * time.Second

var codecs = message.Codecs{message.AMQP091: amqp091.Codec{}, message.OpenWire: openwire.Codec{}}

func (t *term) protocols() []listener.Protocol {
	amqp := &amqp091.Server{
		Broker: t.broker, Auth: auth.Guest{}, Logger: t.Logger, MaxMessageBytes: int(t.Config.MaxMessageBytes), Version: Version(),
	}
	openWire := &openwire.Server{
		Broker: t.broker, Auth: auth.Guest{}, Logger: t.Logger, MaxMessageBytes: int(t.Config.MaxMessageBytes), Version: Version(),
	}
	return []listener.Protocol{
		{Name: "AMQP 0-9-1", Detect: amqp091.Detect, Serve: amqp.Serve, Grace: farewell},
		{Name: "OpenWire", Detect: openwire.Detect, Serve: openWire.Serve, Grace: farewell},
		listener.HTTP(t.routes(), t.Logger),
	}
}

func (t *term) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET "+BackupPath, loopbackOnly(t.backup))
	return mux
}

// standby returns what the ports speak while there is no broker. HTTP says why, and other clients are turned away
// at once, so that they try their next address.
func (s *Server) standby(why func() string) []listener.Protocol {
	unavailable := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		http.Error(w, "waiting: "+why(), http.StatusServiceUnavailable)
	}
	return []listener.Protocol{
		listener.HTTP(http.HandlerFunc(unavailable), s.Logger),
		{Name: "messaging", Detect: func(prefix []byte) bool { return len(prefix) >= len("OPTIONS ") }, Serve: func(net.Conn, []byte) {}},
	}
}
