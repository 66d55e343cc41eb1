package hornetq

import (
	"bytes"

	"github.com/pabal-mq/pabal/internal/broker"
	"github.com/pabal-mq/pabal/internal/protocol/hornetq/wire"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
)

// largeAtOnce is how many messages of the greatest size a connection may have on their way in.
const largeAtOnce = 4

// largeMessage is one whose chunks are arriving. It is only in memory, so one that is broken off leaves nothing.
type largeMessage struct {
	head  wire.Message
	body  []byte
	bytes int   // that count against the connection
	err   error // why its chunks are being dropped
}

func (s *session) beginLarge(head *wire.Message) error {
	s.dropLarge() // the client could not read the last one's stream
	stored := head.AppendStored(nil)
	l := &largeMessage{head: wire.Message{
		Address: bytes.Clone(head.Address), Durable: head.Durable, Expiration: head.Expiration, Priority: head.Priority,
	}}
	s.large, l.err = l, l.head.Load(stored)
	s.reserve(len(stored) + len(head.Address))
	return nil
}

// reserve counts more bytes of the large message, or else gives it up.
func (s *session) reserve(n int) bool {
	l, c := s.large, s.connection
	switch limit := c.server.MaxMessageBytes; {
	case l.err != nil:
	case len(l.body)+n > limit:
		l.err = errTooLarge(limit)
	case c.largeBytes+n > largeAtOnce*limit:
		l.err = largeMessageError.errorf("the connection's unfinished large messages are over %d bytes: "+
			"send fewer at a time, or use more connections", largeAtOnce*limit)
	default:
		l.bytes, c.largeBytes = l.bytes+n, c.largeBytes+n
		return true
	}
	c.largeBytes -= l.bytes
	*l = largeMessage{err: l.err}
	return false
}

func (s *session) dropLarge() {
	if s.large != nil {
		s.connection.largeBytes -= s.large.bytes
		s.large = nil
	}
}

func (s *session) chunk(p *wire.Chunk) error {
	if s.large == nil { // as after a reconnection
		s.large = &largeMessage{err: largeMessageError.errorf("the large message has no beginning: send it again")}
	}
	l := s.large
	if s.reserve(len(p.Bytes)) {
		l.body = append(socket.Grow(l.body, len(p.Bytes), s.connection.server.MaxMessageBytes), p.Bytes...)
	}
	if p.Continues {
		return nil
	}
	s.dropLarge()
	send, err := broker.Send{}, l.err
	if err == nil {
		send, err = s.prepare(&l.head, p.TotalBytes)
	}
	if err == nil {
		m := send.Message
		if m.Properties, m.Body = bytes.Clone(m.Properties), l.body; cap(l.body) > len(l.body)+len(l.body)/4 {
			m.Body = bytes.Clone(l.body) // a queue's budget counts only the length
		}
	}
	return s.submit(send, err, p.Answer, p.Correlation)
}
