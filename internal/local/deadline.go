package local

import (
	"errors"
	"os/user"
	"time"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/store"
)

// ErrOverdue says that an answer came after the deadline, which has now fired.
var ErrOverdue = errors.New("the deadline has passed, so the answer does not count")

// Overdue reports whether the wait has a deadline that has passed.
func (w *Wait) Overdue() bool { return !w.Due.IsZero() && !time.Now().Before(w.Due) }

// Answer commits the answer to an open question. The run's owner, if it has one, picks it up.
// An answer that names nobody is taken to be that of this machine's user.
func Answer(s *store.Store, run store.Run, wait Wait, answer engine.Answer) error {
	if !answer.TimedOut && wait.Overdue() {
		if err := Expire(s, run, wait); err != nil {
			return err
		}
		return ErrOverdue
	}
	answer = wait.Signed(answer)
	return s.Answer(run, wait.Key, encode(record{Hash: wait.Hash, Answer: &answer}))
}

// Expire fires a wait's deadline. Of that and an answer, the first to be committed stands.
func Expire(s *store.Store, run store.Run, wait Wait) error {
	return Answer(s, run, wait, engine.Answer{TimedOut: true})
}

// localUser has a prefix that no user of a server can have.
func localUser() string {
	if current, err := user.Current(); err == nil {
		return "local:" + current.Username
	}
	return "local:user"
}

// expireOverdue fires the deadlines that have passed.
func (r *run) expireOverdue() error {
	var overdue []Wait
	r.mu.Lock()
	for _, wait := range r.open {
		if wait.Overdue() {
			overdue = append(overdue, *wait)
		}
	}
	r.mu.Unlock()
	for _, wait := range overdue {
		if err := Expire(r.Store, r.lease.Run, wait); err != nil && !errors.Is(err, store.ErrAnswered) {
			return err
		}
	}
	return nil
}
