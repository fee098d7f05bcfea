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
	f := b.newFork(batch)
	switch f.schedule(); {
	case f.First != nil && (f.stop == nil || errors.Is(f.stop, errRenew)):
		return nil, b.endRace(key, raceKey, f.First)
	case f.stop != nil:
		return nil, f.stop
	case len(f.blocked) > 0:
		all := &waiting{}
		for _, i := range slices.Sorted(maps.Keys(f.blocked)) {
			all.keys, all.locks = append(all.keys, f.blocked[i].keys...), append(all.locks, f.blocked[i].locks...)
		}
		return nil, all
	default:
		return f.Outcomes, nil
	}
}

type fork struct {
	local.Agenda
	host    *branch
	running int     // slots that are taken
	alone   bool    // the task that was started last shares its time with none
	lends   bool    // its tasks go to child workflows
	loans   []*loan // those that are under way, oldest first
	freed   int     // counts the times that slots have come free

	blocked map[int]*waiting
	stop    error
}

func (b *branch) newFork(batch engine.Batch) *fork {
	inner := *b
	inner.scope = b.scope.inner(b.scope.ctx)
	return &fork{Agenda: local.NewAgenda(batch), host: &inner, lends: b.mayLend(batch), blocked: map[int]*waiting{}}
}

// schedule runs the batch until no task is running and none can start.
func (f *fork) schedule() {
	b := f.host
	defer b.scope.cancel()
	// A cancellation must not end this wait: the branches have yet to bring in what they were doing.
	patient, _ := flow.NewDisconnectedContext(b.here)
	for checked := -1; ; {
		freed, changes := f.freed, b.changes
		if changes != checked {
			f.unblock()
			checked = changes
		}
		if f.fill(); f.running == 0 && freed == f.freed && changes == b.changes {
			return
		}
		_ = flow.Await(patient, func() bool { return freed != f.freed || changes != b.changes })
	}
}

func (f *fork) free(slots int) { f.running, f.freed = f.running-slots, f.freed+1 }

func (f *fork) unblock() {
	for i, blocked := range f.blocked { // in any order, since the agenda sorts them
		if f.host.unblocked(blocked) {
			delete(f.blocked, i)
			f.Put(i)
		}
	}
}

// fill starts tasks until every slot is taken.
func (f *fork) fill() {
	for f.Ready() && f.First == nil && f.stop == nil {
		i := f.Next()
		rec := f.host.Records[f.Tasks[i].Key]
		if rec.Outcome != nil {
			f.settle(f.Take(), *rec.Outcome, nil)
			continue
		}
		if f.running >= f.Limit || f.running > 0 && (f.alone || f.Tasks[i].Alone) {
			return
		}
		if f.stop = f.host.scope.stopped(); f.stop != nil {
			return
		}
		switch {
		case f.lends && !rec.Kept:
			f.lend()
		case f.running < mostFlying || f.lends:
			f.alone = f.Tasks[i].Alone
			f.start(f.Take())
		default:
			return
		}
	}
	if f.First == nil && f.stop == nil {
		f.lendSpareSlots()
	}
}

// spawn runs work in a coroutine of its own.
func (f *fork) spawn(work func(*branch)) {
	flow.Go(f.host.ctx, func(ctx flow.Context) {
		host := *f.host
		host.here = ctx
		work(&host)
	})
}

func (f *fork) start(i int) {
	needs := f.Needs(i)
	f.running++
	f.spawn(func(b *branch) {
		var outcome engine.Outcome
		err := b.Stopped()
		if err == nil {
			outcome, err = b.interpreter.RunTask(b, f.Scope, f.Tasks[i], needs)
		}
		if err == nil && b.player == nil { // which must meet every step again
			b.Records[f.Tasks[i].Key] = record{Outcome: &outcome}
		}
		f.settle(i, outcome, err)
		f.free(1)
	})
}

func (f *fork) settle(i int, outcome engine.Outcome, err error) {
	blocked, isBlocked := errors.AsType[*waiting](err)
	switch outcome.Failure = local.Fresh(outcome.Failure); {
	case isBlocked && f.host.unblocked(blocked): // while it unwound
		f.Put(i)
	case isBlocked:
		f.blocked[i] = blocked
	case err != nil:
		f.stopFor(err)
	default:
		if f.End(i, outcome); f.First != nil {
			f.host.scope.cut(errSiblingFailed)
		}
	}
}

func (f *fork) stopFor(err error) {
	// A branch that we cancelled ourselves is no reason to stop.
	if (f.stop == nil || errors.Is(f.stop, errRenew)) && (f.First == nil || !errors.Is(err, errSiblingFailed)) {
		f.stop = err
	}
}
