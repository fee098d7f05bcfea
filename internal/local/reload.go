package local

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/store"
)

// Agrees returns an error unless all that a stored run has done would be done alike under job.Spec.
func Agrees(ctx context.Context, job Job, stored store.Run) error {
	v, err := rehearse(ctx, job, stored, nil)
	if err == nil && len(v.lost) > 0 {
		err = &divergence{v.lost[0]}
	}
	return err
}

// Reload carries a stored run on under an edited workflow. Each path keeps its records up to its
// first changed request. Of the rest, only model turns without tools can be used again, so new
// work never inherits an old test result or approval.
func Reload(ctx context.Context, job Job, stored store.Run) (Ending, error) {
	// A first look, so that an edit which is refused leaves even the run's status alone.
	if _, err := rehearse(ctx, job, stored, nil); err != nil {
		return Ending{}, err
	}
	lease, err := job.Store.Reopen(stored)
	if err != nil {
		return Ending{}, err
	}
	defer lease.Release()
	v, err := rehearse(ctx, job, stored, nil)
	if err != nil {
		return Ending{}, err
	}
	waits, err := job.Store.Waits(stored)
	if err != nil {
		return Ending{}, err
	}
	change := store.Change{Spec: Encode(job.Spec), Append: v.events, Shelve: func(key string) bool { return key != "" && !v.kept[key] }}
	for _, wait := range waits {
		change.Close = append(change.Close, wait.Key) // those that still matter are asked again
	}
	return continueWith(ctx, job, lease, &change, engine.RunResumed, v.plan)
}

// StartFrom starts a new run that takes over what a stored one did before a step, which is named
// by a key or a pattern. Of several visits, the last is meant.
func StartFrom(ctx context.Context, job Job, stored store.Run, step string) (Ending, error) {
	entries, plan, err := inherit(ctx, job, stored, step)
	if err != nil {
		return Ending{}, err
	}
	lease, err := job.Store.Create(job.Summary(), Encode(job.Spec), entries...) // at one time, or a resume might pay for them again
	if err != nil {
		return Ending{}, err
	}
	defer lease.Release()
	return continueWith(ctx, job, lease, nil, engine.RunStarted, plan)
}

// inherit returns the entries with which a new run takes over what a stored one did before a step,
// and what to tell of that.
func inherit(ctx context.Context, job Job, stored store.Run, step string) (entries []store.Entry, plan []string, err error) {
	from, err := findSteps(job.Store, stored, step)
	if err != nil {
		return nil, nil, err
	}
	v, err := rehearse(ctx, job, stored, from)
	if err != nil {
		return nil, nil, err
	}
	for i, entry := range v.records {
		rec, err := decodeRecord(entry)
		if err != nil {
			return nil, nil, err
		}
		rec.Result, rec.Reused = unbilled(rec.Result), false // the old run has paid
		v.records[i].Data = Encode(rec)
	}
	return append(v.events, v.records...), v.plan, nil
}

// findSteps returns the keys that a name or a pattern stands for, within the last top-level step that has any.
func findSteps(s *store.Store, stored store.Run, name string) (map[string]bool, error) {
	report, err := Describe(s, stored)
	if err != nil {
		return nil, err
	}
	pattern := engine.ParsePath(name)
	var found map[string]bool
	var last engine.Segment
	names, crews := map[string]bool{}, map[string]bool{}
	for _, step := range report.Steps {
		names[step.Name] = true
		path := engine.ParsePath(step.Key)
		task := ""
		if crews[step.Key] = step.Type == "crew"; crews[step.Parent] {
			task = path[len(path)-2].Item
			names[task] = true
		}
		if pattern.Matches(path) || task == name {
			if path[0].Item = ""; path[0] != last {
				found, last = map[string]bool{}, path[0]
			}
			found[step.Key] = true
		}
	}
	if found == nil {
		return nil, fmt.Errorf("run %q has not reached a step %q; %s", stored.ID, name, cmp.Or(diag.Suggestion(name, slices.Sorted(maps.Keys(names))), "it has reached none"))
	}
	return found, nil
}

func unbilled(result *engine.Result) *engine.Result {
	if result == nil || result.Reply == nil {
		return result
	}
	free, reply := *result, *result.Reply
	free.Reply, free.Cost, reply.Usage, reply.Session = &reply, nil, provider.Usage{}, ""
	return &free
}

// shelf holds the model turns that a reload has set aside, by the hash of their request. Each
// serves once, so a loop that asks the same again still gets a new answer.
type shelf map[string][]*engine.Result

func (s shelf) load(entry store.Entry, rec *record) {
	if rec.Reused && len(s[rec.Hash]) > 0 {
		s[rec.Hash] = s[rec.Hash][1:]
	}
	if entry.Shelved && rec.Result != nil && rec.Result.Reply != nil && rec.Result.Failure == nil {
		s[rec.Hash] = append(s[rec.Hash], rec.Result)
	}
}

// take returns a shelved answer to a turn that could not have looked at anything but its prompt.
func (s shelf) take(hash string, turn *engine.Turn) *engine.Result {
	if turn == nil || len(s[hash]) == 0 {
		return nil
	}
	result, tools := s[hash][0], turn.Tools
	backend, _ := provider.Lookup(result.Provider)
	if len(turn.Offered) > 0 || len(tools.Allow.Names) > 0 || tools.Allow.All && (backend.OwnLoop || len(tools.Servers) > 0) {
		return nil
	}
	s[hash] = s[hash][1:]
	return unbilled(result)
}
