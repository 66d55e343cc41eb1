package server

import (
	"io"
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

func (s *Server) protocols() []listener.Protocol {
	amqp := &amqp091.Server{
		Broker: s.broker, Auth: auth.Guest{}, Logger: s.Logger, MaxMessageBytes: int(s.Config.MaxMessageBytes), Version: Version(),
	}
	openWire := &openwire.Server{
		Broker: s.broker, Auth: auth.Guest{}, Logger: s.Logger, MaxMessageBytes: int(s.Config.MaxMessageBytes), Version: Version(),
	}
	return []listener.Protocol{
		{Name: "AMQP 0-9-1", Detect: amqp091.Detect, Serve: amqp.Serve, Grace: farewell},
		{Name: "OpenWire", Detect: openwire.Detect, Serve: openWire.Serve, Grace: farewell},
		listener.HTTP(health(), s.Logger),
	}
}

func health() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux
}
