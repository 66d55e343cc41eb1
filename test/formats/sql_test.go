//go:build interop

package formats_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/pabal-mq/pabal/test/harness"
	"github.com/pabal-mq/pabal/test/sql/database"
)

const brokerName = "FIXTURE"

func TestTablesOfEveryRelease(t *testing.T) { eachRelease(t, openTables) }

// client runs one of a database's own programs, as the broker's user.
func client(t *testing.T, db *database.Server, program string, args ...string) string {
	if db.Kind == "postgres" {
		return harness.Run(t, ".", nil, program, append(args, "--dbname", db.URL())...)
	}
	host, port, _ := net.SplitHostPort(db.Addr())
	args = append([]string{"--no-defaults", "--host", host, "--port", port, "--user", "pabal"}, args...)
	return harness.Run(t, ".", []string{"MYSQL_PWD=" + database.Password}, program, append(args, "broker")...)
}

func openTables(t *testing.T, dir string) {
	for name, start := range database.Starters {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			if dump := filepath.Join(dir, db.Kind+".sql"); db.Kind == "postgres" {
				client(t, db, "psql", "--set", "ON_ERROR_STOP=1", "--file", dump)
			} else {
				client(t, db, "mariadb", "--execute", "source "+dump)
			}
			expectWhole(t, harness.Spawn(t, db.Settings(brokerName)), dir)
		})
	}
}

// writeTables restores a release's backup into each database, and dumps that.
func writeTables(t *testing.T, dir string) {
	for _, start := range database.Starters {
		db := start(t)
		pabal(t, "restore", filepath.Join(dir, "backup.pabal"), "--store", db.URL(), "--name", brokerName)
		var dump string
		if db.Kind == "postgres" {
			dump = client(t, db, "pg_dump", "--no-owner")
		} else {
			dump = client(t, db, "mariadb-dump", "--compact", "--hex-blob")
		}
		must(t, os.WriteFile(filepath.Join(dir, db.Kind+".sql"), []byte(dump), 0o600))
	}
}
