package define

import (
	"errors"
	"fmt"
)

// fieldError blames one field of a definition. It adds nothing to the text.
type fieldError struct {
	field string
	error
}

func (e fieldError) Unwrap() error { return e.error }

func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return fieldError{field, err}
}

// FieldOf returns the field, by its name in JSON, that the error of a check blames. It may be none.
func FieldOf(err error) string {
	e, _ := errors.AsType[fieldError](err)
	return e.field
}

// Error says which of the file's definitions is wrong.
type Error struct {
	VHost string
	Kind  *Kind
	Index int    // among those of its kind in its virtual host
	What  string // describes it, such as: queue "orders"
	Err   error
}

func (e *Error) Error() string {
	if e.VHost != DefaultVHost {
		return fmt.Sprintf("virtual host %.100q: %s: %v", e.VHost, e.What, e.Err)
	}
	return fmt.Sprintf("%s: %v", e.What, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
