package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
)

const (
	// connectTimeout is how long the server has to answer a broker that does not own it yet.
	connectTimeout = 10 * time.Second

	leastPacketBytes = 1 << 20
)

// Database is a store in a database, which this process may come to own. It implements store.Shared.
type Database struct {
	location
	dialect  *dialect
	options  Options
	names    *strings.Replacer
	sessions *sql.DB // keeps no connection that is given back, so closing one ends its session
	id       string  // of this process, as an owner
	owned    bool    // at some time
}

var _ store.Shared = (*Database)(nil)

// Open checks that a database can hold the store, and creates the tables if they are missing.
func Open(ctx context.Context, o Options) (*Database, error) {
	d, at, err := locate(o.URL)
	if err != nil {
		return nil, fmt.Errorf("the store must be %w", err)
	}
	if err := o.Tables.Check(); err != nil {
		return nil, err
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	db := &Database{location: at, dialect: d, options: o, names: d.names(o.Tables), id: rand.Text()}
	db.sessions = sql.OpenDB(at.connector(condition{d.primary, errStandby}))
	db.sessions.SetMaxIdleConns(0)
	if err := db.examine(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", at.address, err), db.Close())
	}
	return db, nil
}

func (db *Database) examine(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := db.sessions.Conn(ctx)
	if errors.Is(err, errStandby) {
		return fmt.Errorf("cannot connect: %s", cause(err))
	} else if err != nil {
		return fmt.Errorf("cannot connect: %s; check the server, and the address, user and password in the URL", cause(err))
	}
	defer conn.Close()
	s := db.session(ctx, conn)
	if _, err := s.packetBytes(); err != nil {
		return err
	}
	if _, err := db.checkSync(s); err != nil {
		return err
	}
	if db.provide(s, conn) != nil { // another broker may have been creating them
		if err := db.provide(s, conn); err != nil {
			return err
		}
	}
	return s.probe(db.options.Tables)
}

func (s session) packetBytes() (int, error) {
	bytes, err := first[int](s, s.maxPacket)
	if err == nil && bytes < leastPacketBytes {
		err = fmt.Errorf("the server's max_allowed_packet is %d bytes; raise it to 1 MiB or more", bytes)
	}
	return bytes, err
}

// cause returns the last line of a driver's error. Those before it are about earlier attempts, as with TLS.
func cause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the server does not answer"
	}
	text := err.Error()
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

func (db *Database) session(ctx context.Context, on executor) session {
	return session{db.dialect, db.names, ctx, on}
}

// String returns the URL of the database, without its password and parameters.
func (db *Database) String() string { return db.address }

// Close implements store.Shared.
func (db *Database) Close() error { return db.sessions.Close() }
