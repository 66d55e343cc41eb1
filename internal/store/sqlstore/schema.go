package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const schemaVersion = 1

const definitionColumns = `
  id KEYBYTES NOT NULL PRIMARY KEY,
  place BIGINT NOT NULL,
  kind BYTES NOT NULL,
  name BYTES NOT NULL,
  value BYTES NOT NULL`

// columns describes each table. A dialect has its own words for the two types of bytes.
var columns = Tables{
	Destinations:  definitionColumns,
	Subscriptions: definitionColumns,
	Messages: `
  id BIGINT NOT NULL PRIMARY KEY,
  body BYTES NOT NULL`,
	Entries: `
  tx BIGINT NOT NULL,
  queue BIGINT NOT NULL,
  lane BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  message BIGINT NOT NULL,
  due BIGINT NOT NULL,
  size BIGINT NOT NULL,
  delivered BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  not_before BIGINT NOT NULL,
  PRIMARY KEY (tx, queue, lane, seq)`,
	Transactions: `
  tx BIGINT NOT NULL,
  part BIGINT NOT NULL,
  records BYTES NOT NULL,
  PRIMARY KEY (tx, part)`,
}

// probed is a numeric column of each table, for the statements that try the rights to it.
var probed = Tables{"place", "place", "id", "seq", "part"}

// creationOrder ends with the table whose presence says that all were created: not every server creates them
// atomically.
var creationOrder = []int{Subscriptions, Messages, Entries, Transactions, Destinations}

// schemaError says that the tables are not this store's.
type schemaError struct{ error }

func schemaErrorf(format string, args ...any) error { return &schemaError{fmt.Errorf(format, args...)} }

// Schema returns the statements that create the tables in a kind of database, which is named as in a URL.
func Schema(kind string, t Tables) (string, error) {
	d := dialects[strings.ToLower(kind)]
	if d == nil {
		return "", errors.New("the kind of database must be postgres, mysql or mariadb")
	}
	if err := t.Check(); err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString("-- The broker's user needs SELECT, INSERT, UPDATE and DELETE on these tables.\n" +
		"-- Keep the comments: the broker knows its tables by them.\n")
	for _, table := range creationOrder {
		text.WriteString("\n" + strings.Join(d.create(table, d.label(t, table)), ";\n") + ";\n")
	}
	return d.names(t).Replace(text.String()), nil
}

// label returns the comment that a table of the store has.
func (d *dialect) label(t Tables, table int) string {
	return fmt.Sprintf("Pabal schema %d: %s of %s", schemaVersion, roles[table], d.fold(t[Destinations]))
}

// missing returns the tables that do not exist yet, in the order of their creation. It fails unless those that do
// are the store's.
func (s session) missing(t Tables) (tables []int, err error) {
	for _, table := range slices.Backward(creationOrder) {
		comments, err := column[string](s, s.comment, s.fold(t[table]))
		if err != nil {
			return nil, err
		}
		if len(comments) == 0 {
			tables = slices.Insert(tables, 0, table)
		} else if err := s.recognize(t, table, comments[0]); err != nil {
			return nil, err
		}
	}
	if len(tables) > 0 && !slices.Contains(tables, Destinations) {
		return nil, schemaErrorf("the table %s exists, but %s does not or is hidden from this user; "+
			"name the table that holds its %s, and grant the rights to it", t[Destinations], t[tables[0]], roles[tables[0]])
	}
	return tables, nil
}

func (s session) recognize(t Tables, table int, comment string) error {
	var version int
	switch _, err := fmt.Sscanf(comment, "Pabal schema %d:", &version); {
	case comment == s.label(t, table):
		return nil
	case err != nil:
		return schemaErrorf("the table %s exists and is not Pabal's: it lacks the comment or the engine that 'pabal store schema' "+
			"gives it; choose other names with the setting name, or those of [sql]", t[table])
	case version > schemaVersion:
		return schemaErrorf("the table %s has version %d of the schema, from a newer Pabal; run that version or a later one", t[table], version)
	}
	return schemaErrorf("the table %s belongs to another broker or purpose: its comment is %.120q and not %q; "+
		"give each broker five tables of its own", t[table], comment, s.label(t, table))
}

// provide creates the tables that are missing.
func (db *Database) provide(s session, conn *sql.Conn) error {
	t := db.options.Tables
	missing, err := s.missing(t)
	if err != nil || len(missing) == 0 {
		return err
	}
	if db.options.Existing {
		return schemaErrorf("there is no table %s; is the setting name that of the broker?", t[Destinations])
	}
	for table, name := range t {
		if slices.Contains(missing, table) {
			continue
		}
		if used, err := first[bool](s, "SELECT 1 FROM {"+roles[table]+"} LIMIT 1"); err != nil {
			return err
		} else if used {
			return schemaErrorf("the table %s holds data, but %s is gone; restore it, or choose other names", name, t[Destinations])
		}
	}
	if err := s.createAll(conn, t, missing); err != nil {
		return fmt.Errorf("cannot create the tables: %w; grant the right, or have them created from 'pabal store schema'", err)
	}
	db.options.Logger.Info("created the tables", "tables", strings.Join(t[:], ","))
	return nil
}

func (s session) createAll(conn *sql.Conn, t Tables, tables []int) error {
	tx, err := conn.BeginTx(s.ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	s.on = tx
	for _, table := range tables {
		for _, statement := range s.create(table, s.label(t, table)) {
			if err := s.exec(statement); err != nil {
				return err
			}
		}
	}
	return tx.Commit()
}

// probe tries every right that the store needs, and changes nothing.
func (s session) probe(t Tables) error {
	for table, name := range t {
		for _, statement := range []string{
			"INSERT INTO {%[1]s} SELECT * FROM {%[1]s}",
			"UPDATE {%[1]s} SET %[2]s = 0",
			"DELETE FROM {%[1]s}",
		} {
			if err := s.exec(fmt.Sprintf(statement+" WHERE %[2]s = 0 AND 1 = 0", roles[table], probed[table])); err != nil {
				return fmt.Errorf("cannot write the table %s: %w; this user needs SELECT, INSERT, UPDATE and DELETE on it, "+
					"on a server that is not read-only", name, err)
			}
		}
	}
	return nil
}
