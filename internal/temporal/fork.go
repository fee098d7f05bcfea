package temporal

import (
	"errors"
	"maps"
	"slices"

	flow "go.temporal.io/sdk/workflow"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/local"
)

var errSiblingFailed = errors.New("another branch failed")

// Fork implements engine.Host. Tasks start in order as soon as their needs have ended and a slot
// is free, and a task that waits for a person gives its slot up.
func (b *branch) Fork(key string, batch engine.Batch) ([]engine.Outcome, error) {
	for _, task := range batch.Tasks {
		b.player.Meet(engine.Cue{Step: task.Key})
		if b.player.NeedsOrder(task) {
			batch.Limit = 1
		}
	}
	raceKey := engine.Below(key, "first-failure")
	if err := b.raced(key, raceKey); err != nil {
		return nil, err
	}
	switch f := b.schedule(batch); {
	case f.first != nil && (f.stop == nil || errors.Is(f.stop, errRenew)):
		return nil, b.endRace(key, raceKey, f.first)
	case f.stop != nil:
		return nil, f.stop
	case len(f.blocked) > 0:
		all := &waiting{}
		for _, i := range slices.Sorted(maps.Keys(f.blocked)) {
			all.keys, all.locks = append(all.keys, f.blocked[i].keys...), append(all.locks, f.blocked[i].locks...)
		}
		return nil, all
	default:
		return f.outcomes, nil
	}
}

type fork struct {
	engine.Batch
	host       *branch
	outcomes   []engine.Outcome
	unmet      []int   // how many needs of each task have yet to end
	dependants [][]int // the reverse of Needs
	ready      []int   // ascending
	running    int     // slots that are taken
	alone      bool    // the task that was started last shares its time with none
	lends      bool    // its tasks go to child workflows
	ends       int     // counts tasks and slices that have come back

	blocked map[int]*waiting
	first   *engine.Failure // the one that fails a fail-fast batch
	stop    error
}

// schedule runs a batch until no task is running and none can start.
func (b *branch) schedule(batch engine.Batch) *fork {
	inner, n := *b, len(batch.Tasks)
	inner.scope = b.scope.inner(b.scope.ctx)
	defer inner.scope.cancel()
	f := &fork{
		Batch: batch, host: &inner, lends: b.mayLend(batch), blocked: map[int]*waiting{},
		outcomes: make([]engine.Outcome, n), unmet: make([]int, n), dependants: make([][]int, n),
	}
	for i, task := range batch.Tasks {
		for _, need := range task.Needs {
			f.dependants[need] = append(f.dependants[need], i)
		}
		if f.unmet[i] = len(task.Needs); f.unmet[i] == 0 {
			f.ready = append(f.ready, i)
		}
	}
	// A cancellation must not end this wait: the branches have yet to bring in what they were doing.
	patient, _ := flow.NewDisconnectedContext(b.here)
	for checked := -1; ; {
		ends, changes := f.ends, b.changes
		if changes != checked {
			f.unblock()
			checked = changes
		}
		if f.fill(); f.running == 0 && ends == f.ends && changes == b.changes {
			return f
		}
		_ = flow.Await(patient, func() bool { return ends != f.ends || changes != b.changes })
	}
}

func (f *fork) push(i int) {
	at, _ := slices.BinarySearch(f.ready, i)
	f.ready = slices.Insert(f.ready, at, i)
}

func (f *fork) unblock() {
	for i, blocked := range f.blocked { // in any order, since ready is sorted
		if f.host.unblocked(blocked) {
			delete(f.blocked, i)
			f.push(i)
		}
	}
}

// fill starts tasks until every slot is taken.
func (f *fork) fill() {
	for len(f.ready) > 0 && f.first == nil && f.stop == nil {
		i := f.ready[0]
		rec := f.host.Records[f.Tasks[i].Key]
		if rec.Outcome != nil {
			f.ready = f.ready[1:]
			f.settle(i, *rec.Outcome, nil)
			continue
		}
		if f.running >= f.Limit || f.running > 0 && (f.alone || f.Tasks[i].Alone) {
			return
		}
		if f.stop = f.host.scope.stopped(); f.stop != nil {
			return
		}
		if f.lends && !rec.Kept {
			f.lend()
		} else if f.running < mostFlying || f.lends {
			f.ready, f.alone = f.ready[1:], f.Tasks[i].Alone
			f.start(i)
		} else {
			return
		}
	}
}

// spawn runs work in a coroutine of its own, which takes up slots meanwhile.
func (f *fork) spawn(slots int, work func(*branch)) {
	f.running += slots
	flow.Go(f.host.ctx, func(ctx flow.Context) {
		host := *f.host
		host.here = ctx
		work(&host)
		f.running, f.ends = f.running-slots, f.ends+1
	})
}

func (f *fork) start(i int) {
	var needs []engine.Outcome
	for _, need := range f.Tasks[i].Needs {
		needs = append(needs, f.outcomes[need])
	}
	f.spawn(1, func(b *branch) {
		var outcome engine.Outcome
		err := b.Stopped()
		if err == nil {
			outcome, err = b.interpreter.RunTask(b, f.Scope, f.Tasks[i], needs)
		}
		if err == nil && b.player == nil { // which must meet every step again
			b.Records[f.Tasks[i].Key] = record{Outcome: &outcome}
		}
		f.settle(i, outcome, err)
	})
}

func (f *fork) settle(i int, outcome engine.Outcome, err error) {
	blocked, isBlocked := errors.AsType[*waiting](err)
	switch outcome.Failure = local.Fresh(outcome.Failure); {
	case isBlocked && f.host.unblocked(blocked): // while it unwound
		f.push(i)
	case isBlocked:
		f.blocked[i] = blocked
	case err != nil:
		f.stopFor(err)
	case outcome.Failure != nil && f.FailFast && f.first == nil:
		f.first = outcome.Failure
		f.host.scope.cut(errSiblingFailed)
	case outcome.Failure != nil && f.FailFast:
		f.first.Redo = append(f.first.Redo, outcome.Failure.Redo...)
	default:
		f.outcomes[i] = outcome
		for _, next := range f.dependants[i] {
			if f.unmet[next]--; f.unmet[next] == 0 {
				f.push(next)
			}
		}
	}
}

func (f *fork) stopFor(err error) {
	// A branch that we cancelled ourselves is no reason to stop.
	if (f.stop == nil || errors.Is(f.stop, errRenew)) && (f.first == nil || !errors.Is(err, errSiblingFailed)) {
		f.stop = err
	}
}
