package link

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/pabal-mq/pabal/internal/commit"
	"github.com/pabal-mq/pabal/internal/mesh"
	"github.com/pabal-mq/pabal/internal/protocol/socket"
	"github.com/pabal-mq/pabal/internal/store/codec"
)

// The kinds of frame.
const (
	heartbeatFrame = 'b'
	helloFrame     = 'o'
	learnFrame     = 'l'
	wantFrame      = 'w'
	messageFrame   = 'm'
	confirmFrame   = 'c'
	heldFrame      = 'h'

	headerBytes   = 5
	maxFrameBytes = 1<<30 + 16<<20 // the largest message that a broker can be set to take, and its envelope
)

// hello is the first frame in each direction. The dialler then sends another, which may refuse.
type hello struct {
	Broker  string       `json:"broker,omitempty"`
	VHost   string       `json:"vhost,omitempty"`
	Runs    commit.Runs  `json:"runs,omitempty"`
	Sharing mesh.Sharing `json:"sharing,omitzero"`
	Refusal string       `json:"refusal,omitempty"`
}

type learning struct {
	Interests []mesh.Advert `json:"interests"`
	Whole     bool          `json:"whole,omitempty"`
}

// sender implements mesh.Wire.
type sender struct{ *socket.Writer }

func (s sender) frame(kind byte, payload func([]byte) []byte) {
	start := len(s.Buffer())
	b := payload(append(s.Buffer(), kind, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-headerBytes))
	s.Put(b)
	s.EndFrame()
}

func (s sender) json(kind byte, value any) {
	text, _ := json.Marshal(value) // these types hold only what JSON can say
	s.frame(kind, func(b []byte) []byte { return append(b, text...) })
}

func (s sender) Learn(interests []mesh.Advert, whole bool) {
	s.json(learnFrame, learning{interests, whole})
}

func (s sender) Want(queue, selector string, n int) {
	s.frame(wantFrame, func(b []byte) []byte {
		return codec.AppendUints(codec.AppendBytes(codec.AppendBytes(b, queue), selector), uint64(n))
	})
}

func (s sender) Receive(x mesh.Forwarded) {
	s.frame(messageFrame, func(b []byte) []byte {
		b = codec.AppendUints(b, x.Sequence, uint64(x.Failures), codec.Bit(x.Redelivered), uint64(len(x.Queues)))
		for _, name := range x.Queues {
			b = codec.AppendBytes(b, name)
		}
		return codec.AppendMessage(b, x.Message)
	})
}

func (s sender) Confirm(count uint64) {
	s.frame(confirmFrame, func(b []byte) []byte { return codec.AppendUints(b, count) })
}

func (s sender) Held(reason string) {
	s.frame(heldFrame, func(b []byte) []byte { return append(b, reason...) })
}

// readFrame returns a payload that is the caller's to keep.
func readFrame(r *socket.Reader) (kind byte, payload []byte, err error) {
	header, err := r.Next(headerBytes)
	if err != nil {
		return 0, nil, err
	}
	kind, size := header[0], binary.BigEndian.Uint32(header[1:])
	if size > maxFrameBytes {
		return 0, nil, fmt.Errorf("a frame of %d bytes is above the limit of %d", size, maxFrameBytes)
	}
	payload, err = r.Append(nil, int(size))
	return kind, payload, err
}

// receiver is the side of a mesh.Link that a peer's frames call.
type receiver interface {
	Learn(interests []mesh.Advert, whole bool) error
	Want(queue, selector string, n int)
	Receive(mesh.Forwarded)
	Confirm(count uint64) error
	Held(reason string)
}

// dispatch decodes a frame, and makes its call.
func dispatch(to receiver, kind byte, payload []byte) error {
	d := codec.NewDecoder(payload)
	switch kind {
	case heartbeatFrame:
	case heldFrame:
		to.Held(string(payload))
	case learnFrame:
		var l learning
		if err := json.Unmarshal(payload, &l); err != nil {
			return err
		}
		return to.Learn(l.Interests, l.Whole)
	case wantFrame:
		if queue, selector, n := string(d.Bytes()), string(d.Bytes()), d.Uint(); d.Err() == nil {
			to.Want(queue, selector, int(min(n, 1<<30)))
		}
	case confirmFrame:
		if count := d.Uint(); d.Err() == nil {
			return to.Confirm(count)
		}
	case messageFrame:
		x, err := decodeCrossing(d)
		if err == nil {
			to.Receive(x)
		}
		return err
	default:
		return fmt.Errorf("a frame is of the unknown kind %q", kind)
	}
	return d.Err()
}

func decodeCrossing(d *codec.Decoder) (x mesh.Forwarded, err error) {
	x = mesh.Forwarded{Sequence: d.Uint(), Failures: uint32(d.Uint()), Redelivered: d.Uint() != 0}
	for range d.Count() {
		x.Queues = append(x.Queues, string(d.Bytes()))
	}
	if d.Err() != nil {
		return x, d.Err()
	}
	x.Message, err = codec.DecodeMessage(d.Rest(), nil)
	return x, err
}
