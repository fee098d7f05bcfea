package store

import (
	"context"
	"fmt"
	"path/filepath"
)

// migrations[n] takes a store from format n to n+1. A released one is never edited.
var migrations = []string{`
	CREATE TABLE runs (
		num       INTEGER PRIMARY KEY AUTOINCREMENT,
		id        TEXT NOT NULL UNIQUE,
		workflow  TEXT NOT NULL,
		file      TEXT NOT NULL,
		status    TEXT NOT NULL,
		owner     TEXT NOT NULL,              -- the token of the lease; empty if there is none
		cancel    INTEGER NOT NULL DEFAULT 0, -- somebody has asked the owner to cancel
		created   INTEGER NOT NULL,           -- times are Unix milliseconds
		updated   INTEGER NOT NULL
	);
	-- The large values of a run, apart from the row that every commit reads.
	CREATE TABLE documents (
		run    INTEGER PRIMARY KEY,
		spec   TEXT NOT NULL,
		ending TEXT NOT NULL DEFAULT ''
	);
	CREATE TABLE journal (
		seq        INTEGER PRIMARY KEY,
		run        INTEGER NOT NULL,
		key        TEXT NOT NULL,
		kind       TEXT NOT NULL,
		at         INTEGER NOT NULL,
		superseded INTEGER NOT NULL,
		data       TEXT NOT NULL
	);
	CREATE INDEX journal_by_run ON journal (run);
	-- Questions that nobody has answered yet.
	CREATE TABLE waits (
		run      INTEGER NOT NULL,
		key      TEXT NOT NULL,
		at       INTEGER NOT NULL,
		question TEXT NOT NULL,
		UNIQUE (run, key)
	);
	-- What was said in the coding CLIs, and how far each of their files has been read.
	CREATE TABLE transcripts (
		path     TEXT PRIMARY KEY,
		bookmark TEXT NOT NULL
	);
	CREATE TABLE messages (
		num      INTEGER PRIMARY KEY,
		cli      TEXT NOT NULL,
		session  TEXT NOT NULL,
		id       TEXT NOT NULL,
		revision INTEGER NOT NULL,
		project  TEXT NOT NULL,
		file     TEXT NOT NULL,
		role     TEXT NOT NULL,
		at       INTEGER NOT NULL,
		text     TEXT NOT NULL,
		UNIQUE (cli, session, id)
	);
	CREATE VIRTUAL TABLE message_words USING fts5 (text, content = messages, content_rowid = num);
`, waitColumns + boardTables + serviceTables}

const waitColumns = `
	ALTER TABLE waits ADD COLUMN role TEXT NOT NULL DEFAULT '';
	ALTER TABLE waits ADD COLUMN due INTEGER NOT NULL DEFAULT 0; -- the deadline, if there is one
	CREATE INDEX waits_by_due ON waits (due) WHERE due > 0;
`

// Format returns the number of the format that this version writes.
func Format() int { return len(migrations) }

func (s *Store) migrate() error {
	format := func() (n int, err error) {
		if err = s.writer.scan("PRAGMA user_version", nil, &n); err == nil && n > len(migrations) {
			err = fmt.Errorf("%s has format %d, and this conductor reads up to %d; upgrade conductor, or set CONDUCTOR_HOME to another folder",
				filepath.Join(s.dir, FileName), n, len(migrations))
		}
		return n, err
	}
	if n, err := format(); err != nil || n == len(migrations) {
		return err
	}
	if _, err := s.writer.conn.ExecContext(context.Background(), "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return s.commit(&write{apply: func(t *tx) error {
		n, err := format() // another process may have come first
		for ; err == nil && n < len(migrations); n++ {
			_, err = t.conn.ExecContext(context.Background(), fmt.Sprintf("%s\n; PRAGMA user_version = %d", migrations[n], n+1))
		}
		return err
	}})
}
