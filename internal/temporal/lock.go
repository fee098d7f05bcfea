package temporal

import (
	"maps"

	"github.com/conductor/conductor/internal/engine"
)

// holder is the step that has a lock. It keeps it while it waits, and from one history to the next.
type holder struct {
	step   string
	active bool // it is being walked now
}

// locked runs the step at key once it holds a lock. While the holder works, a contender waits
// where it is; once the holder is only waiting itself, the contender unwinds too.
func (b *branch) locked(key, name string, body func(engine.Host) error) error {
	// The steps inside a holder contend only with each other.
	inner, lock := *b, name+" in "+b.held[name]
	inner.held = map[string]string{}
	maps.Copy(inner.held, b.held)
	inner.held[name] = key
	if b.Emitted[engine.Below(key, "completed")] || b.Emitted[engine.Below(key, "failed")] {
		return body(&inner) // it is only walked again
	}
	taken := func() bool { return b.locks[lock].step != "" && b.locks[lock].step != key }
	if taken() && len(b.held) == 0 { // two holders must not sit waiting for each other
		if err := b.await(func() bool { return !b.locks[lock].active }); err != nil {
			return err
		}
	}
	if taken() || b.slice != nil { // only the run itself knows who holds what
		return &waiting{locks: []string{lock}}
	}
	b.locks[lock] = holder{key, true}
	err := body(&inner)
	// A step that was stopped keeps the lock, for it is half done, until a race gives it up for good.
	if b.locks[lock] = (holder{step: key}); !isStop(err) {
		delete(b.locks, lock)
	}
	b.changes++
	return err
}

// release frees the locks of the steps below scope.
func (r *run) release(scope string) {
	maps.DeleteFunc(r.locks, func(_ string, h holder) bool { return h.step != scope && engine.Inside(h.step, scope) })
	r.changes++
}
