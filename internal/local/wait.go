package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/store"
)

// waiting unwinds a branch that can go no further until one of its questions is answered, or one
// of its locks is free.
type waiting struct {
	keys, locks []string
	playing     bool // a client is playing one of its agents, which is work, so it keeps its slot
}

func (w *waiting) Error() string {
	return fmt.Sprintf("waiting for %q", slices.Concat(w.keys, w.locks)[0])
}

// Wait is an open question.
type Wait struct {
	Key string `json:"key"`
	engine.Question
	Since time.Time `json:"since"`
	Hash  string    `json:"hash"`
	// StepKey is the key of the step that asks.
	StepKey string    `json:"step_key,omitempty"`
	Due     time.Time `json:"due,omitzero"`
	Part    *Part     `json:"part,omitempty"` // of a PlayQuestion

	reached bool // by this owner's walk
}

// waits is the owner's picture of the open questions.
type waits struct {
	open        map[string]*Wait
	asked       []string // those that this walk has reached, in order
	idleOn      []string // those that the whole run waits for, in path order; nil while it works
	detached    bool     // nobody here will answer
	answersSeen int64
	changed     chan struct{} // closed and replaced when any of the above changes
}

func newWaits() waits { return waits{open: map[string]*Wait{}, changed: make(chan struct{})} }

func (w *waits) signal() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// closeWaits drops the questions below scope, and returns their keys. The caller holds the lock.
func (w *waits) closeWaits(scope string) (keys []string) {
	for key := range w.open {
		if engine.Inside(key, scope) {
			keys = append(keys, key)
			delete(w.open, key)
		}
	}
	if keys != nil {
		w.signal()
	}
	return keys
}

func (r *run) changes() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *run) anyAnswered(blocked *waiting) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(blocked.keys, func(key string) bool { return r.records[key] != nil }) ||
		slices.ContainsFunc(blocked.locks, func(lock string) bool { return r.locks[lock].step == "" })
}

// Waits lists a run's open questions.
func Waits(s *store.Store, run store.Run) ([]Wait, error) {
	stored, err := s.Waits(run)
	waits := make([]Wait, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		err = json.Unmarshal(stored[i].Question, &waits[i])
	}
	return waits, err
}

func (r *run) loadWaits() error {
	waits, err := Waits(r.Store, r.lease.Run)
	for i := range waits {
		r.open[waits[i].Key] = &waits[i]
	}
	if err != nil {
		return err
	}
	return r.pickUpAnswers() // one may have come between reading the journal and the waits
}

// pickUpAnswers reads the answers that were committed since the last look.
func (r *run) pickUpAnswers() error {
	last, err := r.Store.LastSeq(r.lease.Run)
	r.mu.Lock()
	after := r.answersSeen
	r.mu.Unlock()
	if err != nil || last <= after {
		return err
	}
	err = r.Store.Entries(r.lease.Run, store.Filter{After: after, Only: store.Answer}, func(entry store.Entry) error {
		rec, err := decodeRecord(entry)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil && r.records[entry.Key] == nil {
			r.records[entry.Key] = rec
			delete(r.open, entry.Key)
			r.signal()
		}
		return err
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.answersSeen = max(r.answersSeen, last)
	}
	return err
}

// Await implements engine.Host.
func (b *branch) Await(key string, question engine.Question) (engine.Answer, error) {
	return b.await(&Wait{Key: key, Question: question, Hash: question.Hash()})
}

func (b *branch) await(wait *Wait) (engine.Answer, error) {
	key, question := wait.Key, wait.Question
	if wait.Since, wait.StepKey = time.Now(), question.Cue.Step; question.Deadline > 0 {
		wait.Due = wait.Since.Add(question.Deadline)
	}
	b.player.Meet(question.Cue)
	wait.Prompt = b.Spec.Bundle.Mark.Show(wait.Prompt)
	event := engine.Event{Key: key, Name: question.Step, Parent: wait.StepKey}
	if b.recorded(key) == nil && b.rehearsal == nil {
		if err := b.raise(wait, event); err != nil {
			return engine.Answer{}, err
		}
	}
	rec, err := b.lookUp(key, wait.Hash)
	switch {
	case errors.Is(err, errUnrecorded) && question.Kind == engine.LimitQuestion:
		return engine.Answer{Text: "1"}, nil // a cap does not undo the work beyond it
	case err != nil:
		return engine.Answer{}, err
	case rec == nil:
		return engine.Answer{}, &waiting{keys: []string{key}, playing: question.Kind == PlayQuestion}
	}
	if event.Type, event.Text, event.By = engine.Answered, rec.Answer.Choice, rec.Answer.By(); rec.Answer.Auto {
		event.Status = "auto"
	} else if rec.Answer.TimedOut {
		event.Status = "timed_out"
	}
	if question.Kind != engine.LimitQuestion {
		b.Emit(engine.Below(key, "answered"), event)
	}
	return *rec.Answer, nil
}

// raise answers a question by the run's options, or else opens it.
func (b *branch) raise(wait *Wait, event engine.Event) error {
	if err := b.Stopped(); err != nil {
		return err
	}
	answer, answered, err := b.standIn(wait.Question)
	if err != nil {
		return &effect.Refusal{Kind: engine.ProviderError, Message: err.Error()}
	}
	b.mu.Lock()
	known := b.open[wait.Key]
	if known == nil && b.records[wait.Key] != nil { // answered this very moment
		b.mu.Unlock()
		return nil
	}
	b.mu.Unlock()
	switch {
	case answered && known != nil:
		return b.respond(wait, answer)
	case answered:
		_, err := b.save(wait.Key, store.Answer, record{Hash: wait.Hash, Answer: &answer}, store.Change{})
		return err
	}
	event.Type, event.Prompt = engine.Waiting, wait.Prompt
	b.Emit(engine.Below(wait.Key, "waiting"), event)
	if known != nil && known.Hash == wait.Hash {
		wait.Since, wait.Due = known.Since, known.Due
	} else if err := b.commit(store.Change{Open: []store.Wait{{Key: wait.Key, At: wait.Since, Question: encode(wait), Role: wait.Role, Due: wait.Due}}}); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.records[wait.Key] == nil && (known == nil || !known.reached) {
		wait.reached = true
		b.open[wait.Key], b.asked = wait, append(b.asked, wait.Key)
		if b.interactive() {
			b.signal()
		}
	}
	return nil
}

func (r *run) interactive() bool {
	return r.Person != nil && !r.detached && !r.Spec.Play && r.Person.Interactive()
}

// standIn leaves a cap that the run's options do not raise to a person at a terminal.
func (r *run) standIn(question engine.Question) (answer engine.Answer, answered bool, err error) {
	answer, answered, err = r.Spec.StandIn(r.player, question)
	if question.Kind == engine.LimitQuestion && answer.Text == "0" && !r.Spec.SkipGates {
		r.mu.Lock()
		defer r.mu.Unlock()
		answered = !r.interactive()
	}
	return answer, answered, err
}

// respond commits an answer given in this process. If another came first, that one stands.
func (r *run) respond(wait *Wait, answer engine.Answer) error {
	answer.Text = r.Secrets.Redact(answer.Text)
	if err := Answer(r.Store, r.lease.Run, *wait, answer); err != nil && !errors.Is(err, store.ErrAnswered) && !errors.Is(err, ErrOverdue) {
		return err
	}
	return r.pickUpAnswers()
}

// idle waits, when every branch does, until there is an answer. It returns blocked to park the run.
func (r *run) idle(ctx context.Context, blocked *waiting) error {
	r.mu.Lock()
	r.idleOn = blocked.keys
	r.signal()
	r.mu.Unlock()
	marked := false
	for {
		r.mu.Lock()
		changed, detached := r.changed, r.detached || r.Person == nil || r.Spec.Play
		r.mu.Unlock()
		var markAfter <-chan time.Time
		switch {
		case r.anyAnswered(blocked):
			r.mu.Lock()
			r.idleOn = nil
			r.mu.Unlock()
			if marked {
				return r.commit(store.Change{Status: store.Running})
			}
			return nil
		case len(blocked.keys) == 0:
			return engine.Failf(engine.Limit, "steps wait for each other's locks; take nested locks in the same order everywhere")
		case detached:
			return blocked
		case !marked: // a line that is already in the pipe is not worth two more commits
			markAfter = time.After(20 * time.Millisecond)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-markAfter:
			if err := r.commit(store.Change{Status: store.Waiting}); err != nil {
				return err
			}
			marked = true
		}
	}
}
