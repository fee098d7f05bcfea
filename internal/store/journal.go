package store

import (
	"slices"
	"strings"
	"time"
)

// Kind says what an entry of the journal holds.
type Kind string

// The kinds of entry.
const (
	Started Kind = "started" // a script or tool call has begun
	Result  Kind = "result"  // a request has ended
	Wake    Kind = "wake"    // the time at which a sleep ends
	Answer  Kind = "answer"
	Race    Kind = "race" // the failure that ended a fail-fast group or a time limit
	Lock    Kind = "lock" // a step has taken a lock
	Vote    Kind = "vote" // a response that did not decide its question; it has no key, so no walk reads it
	Event   Kind = "event"
)

// Entry is a record in a run's journal. Entries are only ever added, or marked as superseded.
type Entry struct {
	Seq        int64
	Key        string
	Kind       Kind
	At         time.Time
	Superseded bool // a resume does its work again; it still counts in the cost
	Shelved    bool // it is superseded only because the workflow was edited
	Data       []byte
}

func appendEntries(t *tx, run Run, entries []Entry) error {
	// One statement for several rows costs little more than for one.
	const row, most = "(?, ?, ?, ?, ?, ?)", 16
	for chunk := range slices.Chunk(entries, most) {
		args := make([]any, 0, 6*len(chunk))
		for _, e := range chunk {
			args = append(args, run.num, e.Key, string(e.Kind), e.At.UnixMilli(), e.Superseded, string(e.Data))
		}
		if err := t.run("INSERT INTO journal (run, key, kind, at, superseded, data) VALUES "+row+strings.Repeat(", "+row, len(chunk)-1), args...); err != nil {
			return err
		}
	}
	return nil
}

// The values of the column "superseded", besides 0.
const (
	failed  = 1
	shelved = 2
)

func supersede(t *tx, run Run, reason int, matches func(key string) bool) error {
	if matches == nil {
		return nil
	}
	statement, err := t.statement("SELECT seq, key FROM journal WHERE run = ? AND NOT superseded")
	if err != nil {
		return err
	}
	rows, err := statement.Query(run.num)
	if err != nil {
		return err
	}
	defer rows.Close()
	var matched []int64
	for rows.Next() {
		var seq int64
		var key string
		if err := rows.Scan(&seq, &key); err != nil {
			return err
		} else if matches(key) {
			matched = append(matched, seq)
		}
	}
	err = rows.Err()
	for i := 0; i < len(matched) && err == nil; i++ {
		err = t.run("UPDATE journal SET superseded = ? WHERE seq = ?", reason, matched[i])
	}
	return err
}

// Filter narrows what Entries reads.
type Filter struct {
	After int64 // only entries with a greater Seq
	Only  Kind  // only entries of this kind
	Bare  Kind  // entries of this kind come without their Data
}

// Entries reads a run's journal in order.
func (s *Store) Entries(run Run, filter Filter, visit func(Entry) error) error {
	return s.each("SELECT seq, key, kind, at, superseded, iif(kind = ?, '', data) FROM journal WHERE run = ? AND seq > ? AND ? IN ('', kind) ORDER BY seq",
		[]any{string(filter.Bare), run.num, filter.After, string(filter.Only)}, func(scan func(...any) error) error {
			var e Entry
			var at, reason int64
			if err := scan(&e.Seq, &e.Key, (*string)(&e.Kind), &at, &reason, &e.Data); err != nil {
				return err
			}
			e.At, e.Superseded, e.Shelved = time.UnixMilli(at), reason != 0, reason == shelved
			return visit(e)
		})
}

// LastSeq returns the Seq of a run's latest entry.
func (s *Store) LastSeq(run Run) (seq int64, err error) {
	err = s.db.QueryRow("SELECT coalesce(max(seq), 0) FROM journal WHERE run = ?", run.num).Scan(&seq)
	return seq, s.explain(err)
}
