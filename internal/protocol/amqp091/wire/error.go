package wire

import "fmt"

// Code is the reply code of a close or a return.
type Code uint16

// The reply codes.
const (
	NoRoute            Code = 312
	ConnectionForced   Code = 320
	AccessRefused      Code = 403
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	FrameError         Code = 501
	SyntaxError        Code = 502
	CommandInvalid     Code = 503
	ChannelError       Code = 504
	UnexpectedFrame    Code = 505
	ResourceError      Code = 506
	NotAllowed         Code = 530
	NotImplemented     Code = 540
	InternalError      Code = 541
)

var codeNames = map[Code]string{
	NoRoute:            "NO_ROUTE",
	ConnectionForced:   "CONNECTION_FORCED",
	AccessRefused:      "ACCESS_REFUSED",
	NotFound:           "NOT_FOUND",
	ResourceLocked:     "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED",
	FrameError:         "FRAME_ERROR",
	SyntaxError:        "SYNTAX_ERROR",
	CommandInvalid:     "COMMAND_INVALID",
	ChannelError:       "CHANNEL_ERROR",
	UnexpectedFrame:    "UNEXPECTED_FRAME",
	ResourceError:      "RESOURCE_ERROR",
	NotAllowed:         "NOT_ALLOWED",
	NotImplemented:     "NOT_IMPLEMENTED",
	InternalError:      "INTERNAL_ERROR",
}

func (c Code) String() string { return codeNames[c] }

// EndsConnection reports whether an error with this code closes the connection, and not just a channel.
func (c Code) EndsConnection() bool { return c >= FrameError || c == ConnectionForced }

// Errorf returns an *Error with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Text: fmt.Sprintf(format, args...)}
}

// Error is a failure that the peer is told of.
type Error struct {
	Code Code
	Text string
}

// Error returns the reply text in RabbitMQ's form, which applications match on.
func (e *Error) Error() string { return e.Code.String() + " - " + e.Text }
