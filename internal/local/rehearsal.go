package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/secret"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/value"
)

// rehearsal replays a journal under a new spec, doing and storing nothing. Each branch goes on
// until it meets a request that is not recorded as it is now asked. What it met so far still holds.
type rehearsal struct {
	from map[string]bool // steps at which a branch stops anyway
	// was holds each step's stored output and route. Where one differs the path has changed, even if
	// no request has: what a later gate approved is no longer what would be used.
	was  map[string]string
	mark secret.Mark

	mu      sync.Mutex
	kept    map[string]bool // records that hold
	changed []string        // records whose request is now another
	events  []store.Entry
	ended   map[string]bool // steps that the records carry to their end
}

// errUnrecorded unwinds a branch of a rehearsal as a wait would, so that its siblings go on.
var errUnrecorded = &Blocked{}

// meet returns the record if it holds for a request with this hash.
func (h *rehearsal) meet(key string, rec *record, hash string) *record {
	h.mu.Lock()
	defer h.mu.Unlock()
	if rec != nil && rec.Hash != hash {
		h.changed = append(h.changed, key)
		return nil
	}
	h.kept[key] = rec != nil
	return rec
}

// outcomeOf returns the part of an event that later steps depend on.
func outcomeOf(event engine.Event) string {
	if event.Type == engine.StepCompleted {
		return value.JSON(cmp.Or(event.Output, &value.Box{}).V)
	}
	return event.To
}

// stopsAt reports whether a branch's records end at an event.
func (h *rehearsal) stopsAt(key string, event engine.Event) bool {
	was, known := h.was[key]
	return event.Type == engine.StepStarted && h.from[event.Key] || known && was != h.mark.Show(outcomeOf(event))
}

// race returns the recorded end of a race below scope, unless a request in there has changed.
func (h *rehearsal) race(scope, key string, rec *record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.ContainsFunc(h.changed, func(changed string) bool { return engine.Inside(changed, scope) }) ||
		h.startsInside(scope) {
		return errUnrecorded
	}
	h.kept[key] = true
	return Fresh(rec.Race)
}

func (h *rehearsal) startsInside(scope string) bool {
	for step := range h.from {
		if engine.Inside(step, scope) {
			return true
		}
	}
	return false
}

func (h *rehearsal) note(entry store.Entry, event engine.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, entry)
	if event.Type == engine.StepCompleted || event.Type == engine.StepFailed {
		h.ended[event.Key] = true
	}
}

// raisesCap reports whether a key is that of an answer which raises max_iterations. Those are not
// work, and nothing is lost with them.
func raisesCap(key string) bool {
	number, isCap := strings.CutPrefix(path.Base(key), "cap")
	_, err := strconv.ParseUint(number, 10, 64)
	return isCap && err == nil
}

// verdict is what a rehearsal has found.
type verdict struct {
	*rehearsal
	records []store.Entry // those that hold
	lost    []string      // the keys of those that do not
	plan    []string      // both, in words
}

func rehearse(ctx context.Context, job Job, stored store.Run, from map[string]bool) (*verdict, error) {
	job.Observe, job.Person = nil, nil
	r := newRun(job, &store.Lease{Run: stored})
	defer r.effects.Close()
	if err := r.load(); err != nil {
		return nil, err
	}
	was, err := storedOutcomes(job.Store, stored)
	if err != nil {
		return nil, err
	}
	r.rehearsal = &rehearsal{from: from, was: was, mark: job.Spec.Bundle.Mark, kept: map[string]bool{}, ended: map[string]bool{}}
	r.emitted = map[string]bool{}
	stop := r.interpreter.Run(r.root(ctx), r.interpreter.Start(r.Spec.Inputs), 0)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	v, err := r.rehearsal.judge(job.Store, stored)
	// A slip in the edit must not cost the work that comes after it.
	if failure, failed := errors.AsType[*engine.Failure](stop); failed && len(v.lost) > 0 {
		return nil, fmt.Errorf("it would now fail before work that is finished, so the run is unchanged: %w", failure)
	}
	return v, err
}

// storedOutcomes returns the output and the route of each finished step, by the key of its event.
func storedOutcomes(s *store.Store, run store.Run) (map[string]string, error) {
	outcomes := map[string]string{}
	err := s.Entries(run, store.Filter{Only: store.Event}, func(entry store.Entry) error {
		if entry.Superseded || !strings.HasSuffix(entry.Key, "/completed") && !strings.HasSuffix(entry.Key, "/route") {
			return nil
		}
		var event engine.Event
		err := json.Unmarshal(entry.Data, &event)
		outcomes[entry.Key] = outcomeOf(event)
		return err
	})
	return outcomes, err
}

// judge sorts a run's journal by what the finished rehearsal has met.
func (h *rehearsal) judge(s *store.Store, run store.Run) (*verdict, error) {
	v := &verdict{rehearsal: h}
	times := map[string]time.Time{}
	var kept, again []string
	err := s.Entries(run, store.Filter{Bare: store.Event}, func(entry store.Entry) error {
		switch step, finished := strings.CutSuffix(entry.Key, "/completed"); {
		case entry.Superseded || entry.Key == "":
		case entry.Kind == store.Event:
			if times[entry.Key] = entry.At; finished && v.ended[step] {
				kept = append(kept, step)
			} else if finished {
				again = append(again, step)
			}
		case v.kept[entry.Key]:
			v.records = append(v.records, entry)
		case !raisesCap(entry.Key):
			v.lost = append(v.lost, entry.Key)
		}
		return nil
	})
	// The events keep their times. Those after the last known one are news, and are told live.
	known := 0
	for i := range v.events {
		if at, ok := times[v.events[i].Key]; ok {
			v.events[i].At, known = at, i+1
		}
	}
	v.events = v.events[:known]
	v.plan = []string{"kept: " + listSteps(kept), "set aside: " + listSteps(again)}
	return v, err
}

func listSteps(keys []string) string {
	const most = 12
	switch {
	case len(keys) == 0:
		return "no finished step"
	case len(keys) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:most], ", "), len(keys)-most)
	}
	return strings.Join(keys, ", ")
}
