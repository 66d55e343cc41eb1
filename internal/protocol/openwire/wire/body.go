package wire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/pabal-mq/pabal/internal/protocol/mutf8"
)

// Inflate returns the message's content without compression, unless that is longer than maxBytes.
func (v *Message) Inflate(maxBytes int) ([]byte, error) {
	content := v.Content
	if !v.Compressed || len(content) == 0 {
		return content, nil
	}
	stated := int64(math.MaxInt64)
	if v.Kind == TypeBytesMessage && len(content) >= 4 { // only this kind starts with its size, and may have padding after it
		stated, content = int64(binary.BigEndian.Uint32(content)), content[4:]
	}
	// The first pass only measures, so that a small body that inflates enormously takes no memory.
	size, err := inflate(io.Discard, content, maxBytes+1)
	if err != nil {
		return nil, fmt.Errorf("compressed body: %w", err)
	}
	size = min(size, stated)
	if size > int64(maxBytes) {
		return nil, fmt.Errorf("compressed body inflates to more than %d bytes", maxBytes)
	}
	out := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = inflate(out, content, int(size))
	return out.Bytes(), err
}

func inflate(dst io.Writer, compressed []byte, maxBytes int) (int64, error) {
	r, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return 0, err
	}
	return io.Copy(dst, io.LimitReader(r, int64(maxBytes)))
}

// DecodeText returns the UTF-8 of a text message's content.
func DecodeText(content []byte) ([]byte, error) {
	if len(content) == 0 {
		return nil, nil
	}
	v := newValues(content)
	text := Text(v.take(max(0, v.size32()))) // a negative size is null
	return mutf8.Decode(text), v.Err
}

// EncodeText returns the content of a text message.
func EncodeText(utf8 []byte) []byte {
	content := mutf8.Append(make([]byte, 4, 4+len(utf8)), string(utf8))
	binary.BigEndian.PutUint32(content, uint32(len(content)-4))
	return content
}

// DecodeStream decodes a stream message's content, which is typed values to its end.
func DecodeStream(content []byte) ([]any, error) {
	v := newValues(content)
	var items []any
	for len(v.Buf) > 0 {
		items = append(items, v.value())
	}
	return items, v.Err
}

// EncodeStream returns the content of a stream message.
func EncodeStream(items []any) []byte {
	var content []byte
	for _, item := range items {
		content = appendValue(content, item)
	}
	return content
}
