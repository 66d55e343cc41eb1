package sqlstore

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresSettings make every statement follow its index. A queue's table is empty one minute and huge the next,
// so a plan that goes by its statistics is soon a scan of the whole backlog.
const postgresSettings = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0`

// postgresSync makes a commit wait for the disk. Any other value than off does, and is made the session's own, so
// that a reload of the server's configuration cannot turn it off.
const postgresSync = `SELECT set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`

// postgresLock is the key of the owner's lock: a number of Pabal's own, and that of the table.
const postgresLock = `1346519372, '{destinations}'::regclass::oid::int`

var postgres = &dialect{
	name: "postgres", locate: locatePostgres, fold: strings.ToLower, quote: `"`, bind: bindPostgres, create: createPostgres,
	comment: `SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(quote_ident(?))`,

	primary:   `SELECT 1 WHERE NOT pg_is_in_recovery()`,
	lockToken: `SELECT pg_try_advisory_lock(%d)`,
	hasToken:  `SELECT 1 WHERE NOT pg_try_advisory_xact_lock_shared(%d)`,
	unsynced:  `SELECT 'fsync', 'off' WHERE current_setting('fsync') = 'off'`,
	maxPacket: `SELECT 1000 << 20`,
	lock:      `SELECT pg_try_advisory_lock(` + postgresLock + `)`,
	holder: `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
		AND (classid::int, objid::int) = (` + postgresLock + `)
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
	terminate:       `SELECT pg_terminate_backend(%d)`,
	setUp:           `SET default_transaction_isolation = 'read committed'`,
	beginUnawaited:  `BEGIN; SET LOCAL synchronous_commit = off`,
	in:              `= ANY(?)`,
	upsert:          `ON CONFLICT (id) DO UPDATE SET place = excluded.place, value = excluded.value`,
	inRun:           `ctid = ANY(ARRAY(SELECT (SELECT ctid FROM {entries} WHERE ` + inList + ` AND seq = wanted) FROM unnest(?) AS wanted))`,
	afterTimed:      `due >= ? AND (due, seq) > (?, ?)`,
	deleteReturning: true,
}

func locatePostgres(rest string) (location, error) {
	c, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil {
		return location{}, err
	}
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "pabal"
	}
	setUp := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, postgresSettings+";"+postgresSync)
		return err
	})
	address := fmt.Sprintf("postgres://%s@%s/%s", c.User, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database)
	return location{func(wanted condition) driver.Connector {
		config := c.Copy()
		config.ValidateConnect = validatePostgres(wanted, c.ValidateConnect)
		return stdlib.GetConnector(*config, setUp)
	}, address}, nil
}

// validatePostgres has the driver pass over the hosts that fail a condition, or the URL's target_session_attrs.
func validatePostgres(wanted condition, attributes pgconn.ValidateConnectFunc) pgconn.ValidateConnectFunc {
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		results, err := conn.Exec(ctx, wanted.query).ReadAll()
		switch {
		case err != nil:
			return err
		case len(results) != 1 || len(results[0].Rows) == 0:
			return wanted.unmet
		case attributes != nil:
			return attributes(ctx, conn)
		}
		return nil
	}
}

// bindPostgres sends a list as one array, so that a statement has one text, and is planned once.
func bindPostgres(text *strings.Builder, arg any, bound []any) []any {
	parameter := func(value any) string {
		bound = append(bound, value)
		name := "$" + strconv.Itoa(len(bound))
		switch value.(type) {
		case []int64:
			return name + "::bigint[]"
		case [][]byte:
			return name + "::bytea[]"
		}
		return name
	}
	switch arg := arg.(type) {
	case rows:
		columns := make([]string, len(arg))
		for i, values := range arg {
			columns[i] = "unnest(" + parameter(values) + ")"
		}
		text.WriteString("SELECT " + strings.Join(columns, ", "))
	default:
		text.WriteString(parameter(arg))
	}
	return bound
}

func createPostgres(table int, comment string) []string {
	name := "{" + roles[table] + "}"
	types := strings.NewReplacer("KEYBYTES", "BYTEA", "BYTES", "BYTEA")
	statements := []string{
		fmt.Sprintf("CREATE TABLE %s (%s\n)", name, types.Replace(columns[table])),
		fmt.Sprintf("COMMENT ON TABLE %s IS '%s'", name, comment),
	}
	switch table {
	case Messages: // compressing a body takes longer than writing it
		statements = append(statements, "ALTER TABLE {messages} ALTER body SET STORAGE EXTERNAL")
	case Entries:
		statements = append(statements,
			"CREATE INDEX ON {entries} (message)", "CREATE INDEX ON {entries} (tx, queue, due, seq) WHERE due > 0")
	}
	return statements
}
