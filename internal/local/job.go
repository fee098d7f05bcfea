package local

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
	"github.com/conductor/conductor/internal/worktree"
)

// NewRunID returns a random id for a run.
func NewRunID() string { return strings.ToLower(rand.Text()[:8]) }

// NewJob prepares a run of a checked program. It still needs its inputs.
func NewJob(s *store.Store, program *workflow.Program, environ []string) Job {
	job := Job{Store: s, Program: program, Environ: environ, Secrets: effect.Secrets(program.Bundle, environ, program.Literals)}
	job.Spec.RunID, job.Spec.Bundle = NewRunID(), program.Bundle
	return job
}

// Bind checks the inputs against their declarations, and pins them without their secrets.
func (j *Job) Bind(given *value.Map) error {
	bound, err := j.Program.Root().Input.Bind(given)
	if err != nil {
		return errors.New(j.Spec.Bundle.Mark.Show(j.Secrets.Redact(err.Error())))
	}
	j.Spec.Inputs, j.Spec.Given = j.Redact(bound), j.Redact(given)
	return nil
}

// Redact returns what a user has given without its secrets, for the run to pin.
func (j *Job) Redact(given *value.Map) *value.Map {
	if given == nil {
		return nil
	}
	redacted := &value.Map{}
	for name, v := range given.All() {
		if j.Program.Root().Input.Property(name) == nil { // a declared name is the workflow's own word
			name = j.Secrets.Redact(name)
		}
		redacted.Set(name, value.MapStringsAndKeys(v, j.Secrets.Redact))
	}
	return redacted
}

// Reopen prepares a stored run from what it pinned.
func Reopen(s *store.Store, run store.Run, environ []string) (job Job, err error) {
	job = Job{Store: s, Environ: environ}
	if job.Spec, _, err = Stored(s, run); err != nil {
		return job, err
	}
	var report diag.Report
	if job.Program = job.Spec.Bundle.Load(&report); report.Failed() {
		return job, &report
	}
	literals := job.Program.Literals
	if len(literals) > 0 {
		literals, _ = Unpinned(job.Program)
	}
	job.Secrets = effect.Secrets(job.Spec.Bundle, environ, literals)
	return job, nil
}

// Unpinned reads a run's files as they are now, for the credentials that are written out in them,
// which a run does not store. One that is gone is empty. current is nil if the files are.
func Unpinned(pinned *workflow.Program) (literals map[string]string, current *workflow.Program) {
	bundle := pinned.Bundle
	current = workflow.Load(bundle.Root, workflow.Outside{Dir: bundle.Dir, Library: bundle.Library, Mark: bundle.Mark, LookupEnv: bundle.LookupEnv}, &diag.Report{})
	literals = map[string]string{}
	for name := range pinned.Literals {
		if literals[name] = ""; current != nil {
			literals[name] = current.Literals[name]
		}
	}
	return literals, current
}

// Cancel ends a run for good. If a process owns it, that process is asked to.
func Cancel(s *store.Store, run store.Run) error {
	if err := s.Cancel(run); err != nil {
		return err
	}
	run, err := s.Run(run.ID)
	if err == nil && !run.Owned {
		removeWorktrees(s, run)
	}
	return err
}

// Delete removes a run with all its records, unless a process owns it.
func Delete(s *store.Store, run store.Run) error {
	if !run.Owned && !run.Status.Final() {
		removeWorktrees(s, run)
	}
	return s.Delete(run)
}

// removeWorktrees leaves those that cannot be saved, which "git worktree list" then shows.
func removeWorktrees(s *store.Store, run store.Run) {
	if spec, _, err := Stored(s, run); err == nil && spec.Bundle != nil {
		_, _ = worktree.Remove(context.Background(), os.Environ(), spec.Bundle.Dir, run.ID)
	}
}
