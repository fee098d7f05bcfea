package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/conductor/conductor/internal/engine"
)

var errSiblingFailed = errors.New("another branch failed")

// Fork implements engine.Host. Tasks start in order as soon as their
// needs have ended and a slot is free, and a task that waits for a person gives its slot up.
func (b *branch) Fork(key string, batch engine.Batch) ([]engine.Outcome, error) {
	for _, task := range batch.Tasks {
		b.player.Meet(engine.Cue{Step: task.Key})
		if b.player.NeedsOrder(task) {
			batch.Limit = 1
		}
	}
	raceKey := engine.Below(key, "first-failure")
	if err := b.raced(key, raceKey, func() { b.schedule(batch) }); err != nil {
		return nil, err
	}
	switch f := b.schedule(batch); {
	case f.stop != nil:
		return nil, f.stop
	case f.First != nil:
		return nil, b.endRace(key, raceKey, f.First)
	case len(f.blocked) > 0:
		return nil, f.waiting()
	default:
		return f.Outcomes, nil
	}
}

// schedule runs a batch until no task is running and none can start.
func (b *branch) schedule(batch engine.Batch) *fork {
	inner := *b
	var cancel context.CancelCauseFunc
	inner.ctx, cancel = context.WithCancelCause(b.ctx)
	defer cancel(nil)

	f := newFork(batch)
	defer close(f.work)
	for f.fill(&inner); f.running > 0; f.fill(&inner) {
		var answered <-chan struct{}
		if len(f.blocked) > 0 {
			answered = f.changed
		}
		select {
		case <-answered:
		case end := <-f.ended:
			b.slept = max(b.slept, end.slept)
			if f.settle(end); f.First != nil && b.rehearsal == nil {
				cancel(errSiblingFailed)
			}
		}
	}
	return f
}

type fork struct {
	Agenda
	running int
	playing int  // blocked tasks that keep their slots
	alone   bool // the task that was started last shares its time with none
	ended   chan taskEnd
	// Goroutines are used again, because growing a new one's stack costs a tenth of a model call's time.
	work    chan func() taskEnd
	workers int

	blocked map[int]*waiting
	changed <-chan struct{} // closed once there are answers that blocked was not checked against
	stop    error
}

type taskEnd struct {
	index   int
	outcome engine.Outcome
	err     error
	changed <-chan struct{} // as of the task's start
	slept   time.Duration
}

func newFork(batch engine.Batch) *fork {
	slots := min(len(batch.Tasks), batch.Limit)
	return &fork{Agenda: NewAgenda(batch), ended: make(chan taskEnd, slots), work: make(chan func() taskEnd, slots), blocked: map[int]*waiting{}}
}

// fill starts tasks until every slot is taken.
func (f *fork) fill(host *branch) {
	if changed := host.changes(); changed != f.changed {
		f.changed = changed
		for i, blocked := range f.blocked {
			if host.anyAnswered(blocked) {
				delete(f.blocked, i)
				f.Put(i)
				if blocked.playing {
					f.playing--
				}
			}
		}
	}
	for f.running+f.playing < f.Limit && f.Ready() && f.First == nil && f.stop == nil {
		if f.stop = host.Stopped(); f.stop != nil {
			return
		}
		if f.running+f.playing > 0 && (f.alone || f.Tasks[f.Next()].Alone) {
			return
		}
		i := f.Take()
		f.alone = f.Tasks[i].Alone
		needs := f.Needs(i)
		f.running++
		task := *host
		task.line = &line{slept: host.slept}
		changed := f.changed
		f.work <- func() taskEnd {
			outcome, err := task.interpreter.RunTask(&task, f.Scope, f.Tasks[i], needs)
			if task.cut {
				err = errUnrecorded
			}
			return taskEnd{i, outcome, err, changed, task.slept}
		}
		if f.workers < f.running {
			f.workers++
			go func() {
				for run := range f.work {
					f.ended <- run()
				}
			}()
		}
	}
}

func (f *fork) settle(end taskEnd) {
	f.running--
	blocked, isBlocked := errors.AsType[*waiting](end.err)
	switch {
	case isBlocked:
		if blocked.playing {
			f.playing++
		}
		if f.blocked[end.index] = blocked; end.changed != f.changed {
			f.changed = nil // its answer may have come while it unwound
		}
	case end.err != nil:
		// A branch that we cancelled ourselves is no reason to stop.
		if f.stop == nil && (f.First == nil || !errors.Is(end.err, errSiblingFailed)) {
			f.stop = end.err
		}
	default:
		f.End(end.index, end.outcome)
	}
}

// waiting gathers the questions of all blocked tasks, in the tasks' order.
func (f *fork) waiting() *waiting {
	var indexes []int
	for i := range f.blocked {
		indexes = append(indexes, i)
	}
	slices.Sort(indexes)
	all := &waiting{}
	for _, i := range indexes {
		all.keys, all.locks = append(all.keys, f.blocked[i].keys...), append(all.locks, f.blocked[i].locks...)
		all.playing = all.playing || f.blocked[i].playing
	}
	return all
}
