package sqlstore

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
)

// Options say where a store is.
type Options struct {
	URL    string
	Tables Tables
	Lease  time.Duration // how long after an owner falls silent another takes over

	// AcceptUnsynced allows a server that answers a commit before it is on disk.
	AcceptUnsynced bool
	// Existing refuses to create the tables.
	Existing bool
	// Subscription says which definitions are those of durable subscriptions. None are if it is nil.
	Subscription func(store.Definition) bool
	Logger       *slog.Logger // none if nil
}

// Tables names the tables, in the order of the constants below.
type Tables [5]string

// The tables.
const (
	Destinations = iota
	Subscriptions
	Messages
	Entries
	Transactions
)

var (
	roles    = Tables{"destinations", "subscriptions", "messages", "entries", "transactions"}
	suffixes = Tables{"_DEST", "_DSUB", "_MESG", "_SMSG", "_TRAN"}
)

// Identifier matches what a table may be called.
var Identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

// Complete names each table that has no name after a broker.
func (t Tables) Complete(broker string) Tables {
	for i := range t {
		if t[i] == "" {
			t[i] = broker + suffixes[i]
		}
	}
	return t
}

// Check returns an error unless the names are plain identifiers, and differ.
func (t Tables) Check() error {
	for i, name := range t {
		if !Identifier.MatchString(name) {
			return fmt.Errorf("the table for %s cannot be called %.80q: its name must be a plain identifier, "+
				"of up to 63 ASCII letters, digits and underscores, with no digit first", roles[i], name)
		}
		for j, other := range t[:i] {
			if strings.EqualFold(name, other) {
				return fmt.Errorf("the tables for %s and %s are both called %s; give each a name of its own", roles[j], roles[i], name)
			}
		}
	}
	return nil
}

var errURL = errors.New("a URL such as postgres://USER:PASSWORD@HOST:PORT/DATABASE or mysql://USER:PASSWORD@HOST:PORT/DATABASE")

// CheckURL returns what a URL must be, unless it is that. The error holds no part of a password.
func CheckURL(url string) error {
	_, _, err := locate(url)
	return err
}

func locate(url string) (*dialect, location, error) {
	scheme, rest, found := strings.Cut(url, "://")
	d := dialects[strings.ToLower(scheme)]
	if d == nil || !found {
		return nil, location{}, errURL
	}
	// A bare / ? or # ends the password early, and the rest of it would be shown as the name of something else.
	var at location
	err := errors.ErrUnsupported
	if end := strings.IndexAny(rest, "/?#"); end < 0 || !strings.Contains(rest[end:], "@") {
		at, err = d.locate(rest)
	}
	if err != nil {
		return nil, at, fmt.Errorf("%w, with parameters that the driver knows, and with any of @ : / ? # %% in the password "+
			"percent-encoded (%%40 for @)", errURL)
	}
	return d, at, nil
}
