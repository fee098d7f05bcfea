package local

import (
	"context"
	"errors"
	"maps"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/store"
)

// holder is the step that has a lock. It keeps it while it waits for a person, and across a crash.
type holder struct {
	step   string
	active bool // a goroutine is walking it now
}

// locked runs the step at key once it holds a lock.
//
// While the holder works, a contender waits where it is. Once the holder is only waiting itself,
// the contender unwinds as it would for a question, so that the run can park.
func (b *branch) locked(key, name string, body func(engine.Host) error) error {
	inner, recordKey := *b, engine.Below(key, "lock")
	// The steps inside a holder contend only with each other.
	lock := name + " in " + b.held[name]
	inner.held = map[string]string{}
	maps.Copy(inner.held, b.held)
	inner.held[name] = key
	if b.rehearsal != nil {
		if b.recorded(recordKey) != nil {
			_, _ = b.lookUp(recordKey, "") // it holds if the walk has come this far
		}
		return body(&inner)
	}
	b.mu.Lock()
	replay := b.ended(key)
	b.mu.Unlock()
	if replay {
		return body(&inner)
	}
	taken, err := b.acquire(key, lock)
	if err != nil {
		return err
	}
	if taken {
		_, err = b.save(recordKey, store.Lock, record{Step: key, Lock: lock}, store.Change{})
	}
	if err == nil {
		err = body(&inner)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A step that was stopped keeps the lock, for it is half done, until a race gives it up for good.
	if b.locks[lock] = (holder{step: key}); err == nil || errors.As(err, new(*engine.Failure)) {
		delete(b.locks, lock)
	}
	b.signal()
	return err
}

// acquire reports whether the step has newly taken the lock, and does not merely have it still.
func (b *branch) acquire(step, lock string) (taken bool, err error) {
	for {
		b.mu.Lock()
		current, held := b.locks[lock]
		changed := b.changed
		if !held || current.step == step {
			b.locks[lock] = holder{step, true}
			b.mu.Unlock()
			return !held, nil
		}
		b.mu.Unlock()
		if err := b.mayStart(); err != nil {
			return false, err
		}
		if !current.active || len(b.held) > 0 { // two holders must not sit waiting for each other
			return false, &waiting{locks: []string{lock}}
		}
		select {
		case <-changed:
		case <-b.ctx.Done():
			return false, context.Cause(b.ctx)
		}
	}
}

// release frees the locks of the steps below scope.
func (r *run) release(scope string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.locks)
	maps.DeleteFunc(r.locks, func(_ string, h holder) bool { return h.step != scope && engine.Inside(h.step, scope) })
	if len(r.locks) < before {
		r.signal()
	}
}

// ended reports whether a step has completed or failed. The caller holds the mutex.
func (j *journal) ended(step string) bool {
	return j.emitted[engine.Below(step, "completed")] || j.emitted[engine.Below(step, "failed")]
}
