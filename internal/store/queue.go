package store

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"
)

// Enqueue stores a new run for a server to take, with the entries that it starts from. A run of a
// published workflow needs that workflow enabled. If an earlier run of the workflow has the same
// key, nothing is stored. It returns the id of the run that stands.
func (s *Store) Enqueue(run Run, key string, spec []byte, entries []Entry) (id string, err error) {
	err = s.write(func(t *tx) error {
		err := t.scan("SELECT id FROM runs WHERE workflow = ? AND start_key = ? AND start_key != ''", []any{run.Workflow, key}, &id)
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		id = run.ID
		err = t.must(ErrDisabled, `INSERT INTO runs (id, workflow, file, status, owner, created, updated, served, version, starter, cause, start_key)
			SELECT ?1, ?2, ?3, ?4, '', ?5, ?5, 1, ?6, ?7, ?8, ?9 WHERE ?6 = 0 OR (SELECT enabled FROM workflows WHERE slug = ?2)`,
			run.ID, run.Workflow, run.File, string(Queued), time.Now().UnixMilli(), run.Version, run.StartedBy, run.Trigger, key)
		if err == nil {
			err = t.scan("SELECT last_insert_rowid()", nil, &run.num)
		}
		if err == nil {
			err = t.run("INSERT INTO documents (run, spec) VALUES (?, ?)", run.num, string(spec))
		}
		if err != nil {
			return err
		}
		return appendEntries(t, run, entries)
	})
	return id, err
}

// Keyed lists, oldest first, the runs of published workflows whose key starts with a prefix.
func (s *Store) Keyed(prefix string) ([]Run, error) {
	return s.runs(`INDEXED BY runs_by_start_key WHERE workflow IN (SELECT slug FROM workflows)
		AND start_key != '' AND start_key >= ?1 AND start_key < ?1 || char(1114111) ORDER BY num`, prefix)
}

// HandOver gives an unfinished run to the server, unless a living process owns it.
func (s *Store) HandOver(run Run) error {
	return s.write(func(t *tx) error {
		status, owner, alive, err := s.held(t, run)
		switch {
		case err != nil:
			return err
		case alive:
			return ErrOwned
		case status.Final():
			return ErrStale
		case owner == "": // a dead owner's token stays, so that the next owner ends its processes
			status = Queued
		}
		return t.run("UPDATE runs SET served = 1, status = ?, updated = ? WHERE num = ?", string(status), time.Now().UnixMilli(), run.num)
	})
}

// Ready lists up to limit served runs that need an owner, oldest first. A paused run needs one if
// it paused before the given time. The caller's own runs are passed over without a look at their locks.
func (s *Store) Ready(limit int, pausedBefore time.Time, own []string) ([]Run, error) {
	var ready []Run
	for after := int64(0); len(ready) < limit; {
		runs, err := s.runs("INDEXED BY runs_unsettled WHERE "+unsettled+` AND num > ? AND NOT (status = 'paused' AND updated > ?)
			AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY num LIMIT ?`, after, pausedBefore.UnixMilli(), jsonList(own), limit-len(ready))
		if err != nil || len(runs) == 0 {
			return ready, err
		}
		after = runs[len(runs)-1].num
		ready = append(ready, slices.DeleteFunc(runs, func(run Run) bool { return run.Owned })...)
	}
	return ready, nil
}

// Search narrows a list of runs. Its zero value matches all.
type Search struct {
	Status    Status
	Workflow  string
	Published bool // only runs of published workflows
	StartedBy string
	Text      string // part of the id, the workflow or the starter
	Before    int64  // where an earlier page ended
}

// Search returns a page of runs, newest first, and where the next page begins, or 0.
func (s *Store) Search(search Search, limit int) (page []Run, next int64, err error) {
	var q conditions
	q.add(search.Workflow != "", "workflow = ?", search.Workflow)
	q.add(search.Published, "version > 0")
	q.add(search.StartedBy != "", "starter = ?", search.StartedBy)
	q.add(search.Text != "", "instr(lower(id || ' ' || workflow || ' ' || starter), lower(?))", search.Text)
	// A run whose owner has died is stored as running.
	q.add(search.Status == Interrupted, "status IN ('running', 'interrupted')")
	q.add(search.Status != Interrupted && search.Status != "", "status = ?", string(search.Status))
	page = []Run{}
	for next = search.Before; ; {
		q := q
		q.add(next > 0, "num < ?", next)
		runs, err := s.runs(q.where()+" ORDER BY num DESC LIMIT ?", append(q.args, limit+1)...)
		for _, run := range runs {
			if search.Status != "" && run.Status != search.Status {
				continue
			} else if len(page) == limit {
				return page, page[limit-1].num, err
			}
			page = append(page, run)
		}
		if len(runs) <= limit {
			return page, 0, err
		}
		next = runs[limit].num
	}
}

// conditions builds a WHERE clause from only the terms that apply, so that the indexes are used.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(applies bool, term string, args ...any) {
	if applies {
		c.terms, c.args = append(slices.Clip(c.terms), term), append(slices.Clip(c.args), args...)
	}
}

func (c *conditions) where() string {
	return "WHERE " + strings.Join(append([]string{"1"}, c.terms...), " AND ")
}

// OpenWait is a wait of any run, with what a server keeps about it.
type OpenWait struct {
	Wait
	Run   Run    // only its id, workflow, version and starter
	Votes []byte // the responses so far
	Told  int    // how often it has been announced
	Row   int64  // its place in the order of all waits
}

func (s *Store) openWaits(q conditions, order string, limit int) (waits []OpenWait, err error) {
	err = s.each(`SELECT w.rowid, key, at, question, role, due, votes, told, num, id, workflow, version, starter, served
		FROM waits w CROSS JOIN runs ON num = run `+q.where()+" ORDER BY "+order+" LIMIT ?", append(q.args, limit), func(scan func(...any) error) error {
		var w OpenWait
		var at, due int64
		err := scan(&w.Row, &w.Key, &at, &w.Question, &w.Role, &due, &w.Votes, &w.Told,
			&w.Run.num, &w.Run.ID, &w.Run.Workflow, &w.Run.Version, &w.Run.StartedBy, &w.Run.Served)
		w.At, w.Due = time.UnixMilli(at), moment(due)
		waits = append(waits, w)
		return err
	})
	return waits, err
}

// WaitSearch narrows a list of waits. Its zero value matches all.
type WaitSearch struct {
	Run       string
	Role      *string // "" for the waits that have none
	StartedBy string
	Voted     bool  // only those with responses
	After     int64 // the Row at which an earlier page ended
}

// OpenWaits lists up to limit waits of all runs, oldest first. A negative limit is none.
func (s *Store) OpenWaits(search WaitSearch, limit int) ([]OpenWait, error) {
	var q conditions
	q.add(search.Run != "", "run = (SELECT num FROM runs WHERE id = ?)", search.Run)
	q.add(search.Role != nil && search.Run == "", "role = ?", search.Role)
	q.add(search.Role != nil && search.Run != "", "+role = ?", search.Role) // "+" leaves the run's index to be used
	q.add(search.StartedBy != "", "starter = ?", search.StartedBy)
	q.add(search.Voted, "votes != ''")
	q.add(search.After > 0, "w.rowid > ?", search.After)
	return s.openWaits(q, "w.rowid", limit)
}

// Overdue lists up to limit waits of served runs whose deadlines have come.
func (s *Store) Overdue(now time.Time, limit int) ([]OpenWait, error) {
	return s.openWaits(conditions{[]string{"due > 0 AND due <= ? AND served"}, []any{now.UnixMilli()}}, "due", limit)
}

// Untold lists up to limit waits of served runs that are due to be announced, but for those of some channels.
func (s *Store) Untold(now time.Time, limit int, except ...string) ([]OpenWait, error) {
	var q conditions
	q.add(true, "remind >= 0 AND remind <= ? AND served", now.UnixMilli())
	q.add(len(except) > 0, "coalesce(iif(json_valid(question), question ->> 'channel', NULL), '') NOT IN (SELECT value FROM json_each(?))", jsonList(except))
	return s.openWaits(q, "remind", limit)
}

// Remind stores how often a wait has been announced, and when to do so next. The zero time is never.
func (s *Store) Remind(wait OpenWait, told int, next time.Time) error {
	return s.write(func(t *tx) error {
		return t.run("UPDATE waits SET told = ?, remind = ? WHERE run = ? AND key = ? AND at = ?",
			told, max(-1, next.UnixMilli()), wait.Run.num, wait.Key, wait.At.UnixMilli())
	})
}

// Vote replaces a wait's responses, unless they have changed since it was read. The new one also
// goes into the journal, which outlasts the wait.
func (s *Store) Vote(wait OpenWait, votes, latest []byte) error {
	return s.write(func(t *tx) error {
		err := t.must(ErrStale, "UPDATE waits SET votes = ? WHERE run = ? AND key = ? AND at = ? AND votes = ?",
			string(votes), wait.Run.num, wait.Key, wait.At.UnixMilli(), string(wait.Votes))
		if err != nil {
			return err
		}
		return appendEntries(t, wait.Run, []Entry{{Kind: Vote, At: time.Now(), Data: latest}})
	})
}

// NextDue returns the first tick, deadline or reminder after now, or the zero time.
func (s *Store) NextDue(now time.Time) (time.Time, error) {
	var next int64
	err := s.db.QueryRow(`SELECT coalesce(min(at), 0) FROM (
		SELECT min(next) AS at FROM triggers WHERE next > 0 AND next > ?1 UNION ALL
		SELECT min(due) FROM waits WHERE due > 0 AND due > ?1 UNION ALL
		SELECT min(remind) FROM waits WHERE remind >= 0 AND remind > ?1)`, now.UnixMilli()).Scan(&next)
	return moment(next), s.explain(err)
}
