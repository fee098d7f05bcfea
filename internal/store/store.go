// Package store keeps runs and their journals in one SQLite file, which many processes share.
//
// Every commit is synced to disk before it returns. Each process has one writer, which commits
// the writes that are waiting together, so a wide fan-out pays for few syncs.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FileName is the store's name in the state folder.
const FileName = "conductor.db"

// Store is an open state folder. It is safe for concurrent use.
type Store struct {
	dir string
	db  *sql.DB

	queueMu sync.Mutex
	queue   []*write
	writeMu sync.Mutex // held while committing
	writer  *tx

	// BeforeCommit, if set, may refuse a commit. Tests use it to die at a chosen moment.
	BeforeCommit func() error
}

// Options change how a store is opened.
type Options struct {
	// NoSync skips the syncs, for benchmarks that measure everything else.
	NoSync bool
}

// Open opens the store in dir, and creates or upgrades it if need be.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{dir: dir}
	if err := s.open(options); err != nil {
		s.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Store) open(options Options) (err error) {
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// SQLite would make the file readable by everyone. An existing one must not be opened here:
	// closing any descriptor of a file drops all of this process's locks on it.
	path := filepath.Join(s.dir, FileName)
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	query := url.Values{"_pragma": {"busy_timeout(60000)", "synchronous(FULL)"}}
	if options.NoSync {
		query["_pragma"][1] = "synchronous(OFF)"
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return err
	}
	s.db.SetMaxIdleConns(8) // a server's runs read side by side, and a new connection parses the schema
	// Processes that create the file together can be told "busy" without the timeout applying.
	for attempt := 0; ; attempt++ {
		if err = s.connect(); code(err) != sqlite3.SQLITE_BUSY || attempt == 200 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Store) connect() error {
	if s.writer == nil {
		conn, err := s.db.Conn(context.Background())
		if err != nil {
			return err
		}
		s.writer = &tx{conn: conn, prepared: map[string]*sql.Stmt{}}
	}
	return s.migrate()
}

// Dir returns the state folder.
func (s *Store) Dir() string { return s.dir }

// Close closes the file.
func (s *Store) Close() error {
	if s.writer != nil {
		for _, statement := range s.writer.prepared {
			statement.Close()
		}
		s.writer.conn.Close()
	}
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func code(err error) int {
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		return fault.Code() & 0xff
	}
	return 0
}

// explain adds the place and a way forward to a fault of the disk or the file.
func (s *Store) explain(err error) error {
	_, ofPath := errors.AsType[*fs.PathError](err)
	switch c := code(err); {
	case c == sqlite3.SQLITE_NOTADB || c == sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%s is damaged, or is not a store: %w; move it aside, or set CONDUCTOR_HOME to another folder", filepath.Join(s.dir, FileName), err)
	case c != 0 || ofPath:
		return fmt.Errorf("cannot use the state folder %s: %w; make sure that it is writable and its disk has room, or set CONDUCTOR_HOME to another folder", s.dir, err)
	}
	return err
}

// tx is the writer's connection, inside a transaction.
type tx struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func (t *tx) statement(query string) (statement *sql.Stmt, err error) {
	if statement = t.prepared[query]; statement == nil {
		if statement, err = t.conn.PrepareContext(context.Background(), query); err == nil {
			t.prepared[query] = statement
		}
	}
	return statement, err
}

// exec runs a statement and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (int64, error) {
	statement, err := t.statement(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t *tx) run(query string, args ...any) error {
	_, err := t.exec(query, args...)
	return err
}

// scan reads one row.
func (t *tx) scan(query string, args []any, into ...any) error {
	statement, err := t.statement(query)
	if err != nil {
		return err
	}
	return statement.QueryRow(args...).Scan(into...)
}

type write struct {
	apply func(*tx) error
	done  bool
	err   error
}

// write applies a change and returns once it is on disk. Whoever gets the writer commits all that
// is waiting. apply may be called twice, if another change in its transaction fails.
func (s *Store) write(apply func(*tx) error) error {
	mine := &write{apply: apply}
	s.queueMu.Lock()
	s.queue = append(s.queue, mine)
	s.queueMu.Unlock()

	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if !mine.done {
		s.queueMu.Lock()
		batch := s.queue
		s.queue = nil
		s.queueMu.Unlock()
		err := s.commit(batch...)
		for _, w := range batch {
			if w.done, w.err = true, err; err != nil && len(batch) > 1 {
				w.err = s.commit(w)
			}
		}
	}
	return s.explain(mine.err)
}

func (s *Store) commit(batch ...*write) error {
	err := s.writer.run("BEGIN IMMEDIATE")
	if err != nil {
		return err
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		err = batch[i].apply(s.writer)
	}
	if err == nil && s.BeforeCommit != nil {
		err = s.BeforeCommit()
	}
	if err == nil {
		err = s.writer.run("COMMIT")
	}
	if err != nil {
		_ = s.writer.run("ROLLBACK") // a failed commit may have rolled back already
	}
	return err
}

// each reads the rows of a query, outside the writer.
func (s *Store) each(query string, args []any, row func(scan func(...any) error) error) error {
	rows, err := s.db.Query(query, args...)
	if err != nil {
		return s.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows.Scan); err != nil {
			return s.explain(err)
		}
	}
	return s.explain(rows.Err())
}

// Errors of a server's records, for the caller to put into words.
var (
	ErrMissing  = errors.New("there is no such record")
	ErrExists   = errors.New("the record exists already")
	ErrStale    = errors.New("the record has changed meanwhile")
	ErrDisabled = errors.New("the workflow is disabled")
	ErrActive   = errors.New("the workflow has unfinished runs")
)

// must runs a statement, and returns otherwise if it changed no row.
func (t *tx) must(otherwise error, query string, args ...any) error {
	changed, err := t.exec(query, args...)
	if err == nil && changed == 0 {
		return otherwise
	}
	return err
}

func first[T any](rows []T, err error) (row T, _ error) {
	if err != nil {
		return row, err
	} else if len(rows) == 0 {
		return row, ErrMissing
	}
	return rows[0], nil
}
