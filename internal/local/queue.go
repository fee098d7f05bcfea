package local

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/store"
)

// Enqueue stores a new run for a server to carry later, as [store.Store.Enqueue] does. run says
// who or what starts it, and of which published workflow.
func Enqueue(job Job, run store.Run, key string) (id string, err error) {
	run.ID = job.Spec.RunID
	return job.Store.Enqueue(run, key, encode(job.Spec), nil)
}

// EnqueueFrom is Enqueue for a run that takes over what a stored one did, as in StartFrom.
func EnqueueFrom(ctx context.Context, job Job, run, stored store.Run, step string) (id string, err error) {
	entries, _, err := inherit(ctx, job, stored, step)
	if err != nil {
		return "", err
	}
	run.ID = job.Spec.RunID
	return job.Store.Enqueue(run, "", encode(job.Spec), entries)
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
		v.records[i].Data = encode(rec)
	}
	return append(v.events, v.records...), v.plan, nil
}

// Take carries a stored run on as it was pinned, whether or not it has begun. A run that cannot
// even be taken up is stored as failed, so that nobody tries for ever. prepare completes the job.
func Take(ctx context.Context, s *store.Store, stored store.Run, environ []string, prepare func(*Job)) (Ending, error) {
	lease, err := s.Claim(stored)
	if err != nil {
		return Ending{}, err
	}
	defer lease.Release()
	opening := engine.RunResumed
	if _, ended, err := s.Documents(stored); err == nil && len(ended) == 0 && lease.Status == store.Queued {
		opening = engine.RunStarted
	}
	var ending Ending
	job, err := Reopen(s, stored, environ)
	if err == nil {
		prepare(&job)
		ending, err = continueWith(ctx, job, lease, store.Change{}, opening, nil)
	}
	if err == nil || ctx.Err() != nil {
		return ending, err
	}
	ending = Ending{Status: store.Failed, Error: engine.Failf(engine.ProviderError, "the run cannot be carried on: %v", err)}
	return ending, lease.Commit(func() store.Change { return store.Change{Status: ending.Status, Ending: encode(ending)} })
}

// Answered is the answer to one of a run's questions.
type Answered struct {
	Key string `json:"key"`
	engine.Answer
}

// Answers lists the answers that people and deadlines have given to a run, oldest first.
func Answers(s *store.Store, run store.Run) ([]Answered, error) {
	spec, _, err := Stored(s, run)
	if err != nil {
		return nil, err
	}
	answers := []Answered{}
	err = s.Entries(run, store.Filter{Only: store.Answer}, func(entry store.Entry) error {
		rec, err := decodeRecord(entry)
		if err == nil && rec.Answer != nil && (rec.Answer.TimedOut || len(rec.Answer.Responses) > 0) {
			answers = append(answers, Answered{entry.Key, *rec.Answer})
		}
		return err
	})
	return Show(spec.Bundle.Mark, answers), err
}

// Vote is one person's response to one of a run's questions.
type Vote struct {
	Key string `json:"key"`
	engine.Response
	// Counted is set once the vote is part of the question's answer.
	Counted bool `json:"counted"`
}

// Cast stores the responses to a question that is still undecided, of which the last is new.
func Cast(s *store.Store, wait store.OpenWait, responses []engine.Response) error {
	return s.Vote(wait, encode(responses), encode(Vote{Key: wait.Key, Response: responses[len(responses)-1]}))
}

// Votes lists every response that a run has had, oldest first: those in its answers, and those
// that were cast and came to nothing, or to nothing yet.
func Votes(s *store.Store, run store.Run, answers []Answered) ([]Vote, error) {
	type identity struct {
		key, by string
		at      int64
	}
	votes, counted := []Vote{}, map[identity]bool{}
	err := s.Entries(run, store.Filter{Only: store.Vote}, func(entry store.Entry) error {
		votes = append(votes, Vote{})
		return json.Unmarshal(entry.Data, &votes[len(votes)-1])
	})
	var decisive []Vote
	for _, answer := range answers {
		for _, r := range answer.Responses {
			decisive, counted[identity{answer.Key, r.By, r.At.UnixNano()}] = append(decisive, Vote{answer.Key, r, true}), true
		}
	}
	votes = append(slices.DeleteFunc(votes, func(v Vote) bool { return counted[identity{v.Key, v.By, v.At.UnixNano()}] }), decisive...)
	slices.SortStableFunc(votes, func(a, b Vote) int { return a.At.Compare(b.At) })
	return votes, err
}
