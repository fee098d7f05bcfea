package temporal

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	flow "go.temporal.io/sdk/workflow"

	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/store"
)

// waiting unwinds a branch that can go no further until one of its questions is answered, or one
// of its locks is free.
type waiting struct{ keys, locks []string }

func (w *waiting) Error() string {
	return fmt.Sprintf("waiting for %q", slices.Concat(w.keys, w.locks)[0])
}

// waits are the open questions.
type waits struct {
	open    map[string]local.Wait
	due     time.Time // no deadline comes before it; zero if there is none
	changes int       // counts answers and freed locks
}

func (r *run) unblocked(w *waiting) bool {
	return r.slice == nil && (slices.ContainsFunc(w.keys, func(key string) bool { return r.Records[key].Answer != nil }) ||
		slices.ContainsFunc(w.locks, func(lock string) bool { return r.locks[lock].step == "" }))
}

// Await implements engine.Host.
func (b *branch) Await(key string, question engine.Question) (engine.Answer, error) {
	b.Spy(b.Spec.RunID, key, question)
	b.player.Meet(question.Cue)
	event := engine.Event{Key: key, Name: question.Step, Parent: question.Cue.Step}
	if b.Records[key].Answer == nil {
		if err := b.raise(key, question, event); err != nil {
			return engine.Answer{}, err
		}
	}
	answer := *b.Records[key].Answer
	if event.Type, event.Text, event.By = engine.Answered, answer.Choice, answer.By(); answer.Auto {
		event.Status = "auto"
	} else if answer.TimedOut {
		event.Status = "timed_out"
	}
	if question.Kind != engine.LimitQuestion {
		b.Emit(engine.Below(key, "answered"), event)
	}
	return answer, nil
}

// raise answers a question by the run's options, or else opens it and unwinds.
func (b *branch) raise(key string, question engine.Question, event engine.Event) error {
	if err := b.scope.stopped(); err != nil {
		return err
	}
	answer, answered, err := b.Spec.StandIn(b.player, question)
	if err != nil {
		return &effect.Refusal{Kind: engine.ProviderError, Message: err.Error()}
	} else if answered {
		b.settle(key, answer)
		return nil
	}
	if _, known := b.open[key]; !known && b.slice == nil { // only the run itself hears answers
		event.Type, event.Prompt = engine.Waiting, question.Prompt
		b.Emit(engine.Below(key, "waiting"), event)
		wait := local.Wait{Key: key, Question: question, Hash: question.Hash(), StepKey: question.Cue.Step, Since: b.Clock.Now(b.here)}
		if question.Deadline > 0 {
			wait.Due = wait.Since.Add(question.Deadline)
		}
		b.openWait(wait)
	}
	return &waiting{keys: []string{key}}
}

func (r *run) openWait(wait local.Wait) {
	r.open[wait.Key] = wait
	r.note(note{Opened: &wait})
	r.expect(wait.Due)
}

func (r *run) expect(due time.Time) {
	if !due.IsZero() && (r.due.IsZero() || due.Before(r.due)) {
		r.due = due
	}
}

func (r *run) settle(key string, answer engine.Answer) {
	r.Records[key] = record{Answer: &answer}
	r.closeWait(key)
	r.changes++
}

func (r *run) closeWait(key string) {
	if _, open := r.open[key]; open {
		delete(r.open, key)
		r.note(note{Closed: key})
	}
	if len(r.open) == 0 {
		r.due = time.Time{}
	}
}

// closeWaits drops the questions below scope.
func (r *run) closeWaits(scope string) {
	for _, key := range slices.Sorted(maps.Keys(r.open)) {
		if engine.Inside(key, scope) {
			r.closeWait(key)
		}
	}
}

// watchDeadlines keeps one timer, for the next deadline of any question.
func (r *run) watchDeadlines(ctx flow.Context) {
	for flow.Await(ctx, func() bool { return !r.due.IsZero() }) == nil {
		due := r.due
		timerCtx, cancel := flow.WithCancel(ctx)
		timer := r.Clock.Timer(timerCtx, max(time.Millisecond, due.Sub(r.Clock.Now(ctx))))
		_ = flow.Await(ctx, func() bool { return timer.IsReady() || !r.due.Equal(due) }) // ctx has no end
		if cancel(); !r.due.Equal(due) {
			continue
		}
		r.due = time.Time{}
		for _, key := range slices.Sorted(maps.Keys(r.open)) {
			if wait := r.open[key]; wait.Due.IsZero() || wait.Due.After(due) {
				r.expect(wait.Due)
			} else {
				r.settle(key, engine.Answer{TimedOut: true})
			}
		}
	}
}

// command is the one signal that people send to a run.
type command struct {
	ID string `json:"id"`
	// Answer, if set, is for the question at Key, and was given At.
	Answer *engine.Answer `json:"answer,omitempty"`
	Key    string         `json:"key,omitempty"`
	At     time.Time      `json:"at"`
	// Options, if set, resume the run.
	Options *local.Spec `json:"options,omitempty"`
}

// optionsOf returns the part of a spec that a resume may change.
func optionsOf(spec local.Spec) *local.Spec {
	spec.Bundle, spec.Inputs, spec.Given, spec.Instructions = nil, nil, nil, nil
	return &spec
}

func withOptions(spec, options local.Spec) local.Spec {
	options.RunID, options.Bundle, options.Inputs, options.Given, options.Instructions = spec.RunID, spec.Bundle, spec.Inputs, spec.Given, spec.Instructions
	return options
}

func (r *run) obey(ctx flow.Context, commands flow.ReceiveChannel) {
	for {
		var c command
		commands.Receive(ctx, &c)
		wait, open := r.open[c.Key]
		h := &heard{ID: c.ID, Total: r.ledger.Scopes[""], Steps: r.Completed}
		if c.Answer != nil {
			h.Late, h.Overdue = !open, open && !wait.Due.IsZero() && !c.At.Before(wait.Due)
		}
		changes := c.Options != nil && !bytes.Equal(local.Encode(c.Options), local.Encode(optionsOf(r.Spec)))
		if !h.Late && c.Options != nil && (changes || r.summary.Status != store.Running) {
			h.Options, r.resumed = c.Options, new(withOptions(r.Spec, *c.Options))
			r.halt(errResumed)
		}
		switch r.note(note{Heard: h}); {
		case h.Overdue:
			r.settle(c.Key, engine.Answer{TimedOut: true})
		case open && c.Answer != nil:
			r.settle(c.Key, *c.Answer)
		}
	}
}
