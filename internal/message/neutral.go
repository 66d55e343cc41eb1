package message

// Neutral is a payload in the form through which every protocol converts to every other.
//
// The value of a property, a map entry or a stream item is nil, bool, int8, int16, int32, int64, float32,
// float64, string, Char, []byte, Time, []any or []Field.
type Neutral struct {
	MessageID, CorrelationID     string
	Type, UserID, AppID          string
	ContentType, ContentEncoding string
	ReplyTo                      Destination // none if its name is empty
	Timestamp                    Time
	Properties                   []Field

	Kind   BodyKind
	Bytes  []byte  // of a BytesBody or an ObjectBody, or the UTF-8 of a TextBody
	Map    []Field // of a MapBody
	Stream []any   // of a StreamBody
}

// Field is a named value. Lists of them keep the sender's order.
type Field struct {
	Name  string
	Value any
}

// Char is Java's 16-bit character.
type Char uint16

// BodyKind is the JMS type of a body.
type BodyKind uint8

// The kinds of body.
const (
	BytesBody BodyKind = iota
	TextBody
	MapBody
	StreamBody
	ObjectBody // a serialised Java object, which the broker never opens
	NoBody
)
