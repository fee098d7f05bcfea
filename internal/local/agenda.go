package local

import (
	"container/heap"

	"github.com/conductor/conductor/internal/engine"
)

// Agenda is what every host's Fork keeps of a batch: which tasks may start, and what the others
// have come to. It is not safe for concurrent use.
type Agenda struct {
	engine.Batch
	Outcomes []engine.Outcome
	First    *engine.Failure // the one that fails a fail-fast batch

	unmet      []int   // how many needs of each task have yet to end
	dependants [][]int // the reverse of Needs
	ready      indexHeap
}

// NewAgenda returns the agenda of a batch in which nothing has started.
func NewAgenda(batch engine.Batch) Agenda {
	n := len(batch.Tasks)
	a := Agenda{Batch: batch, Outcomes: make([]engine.Outcome, n), unmet: make([]int, n), dependants: make([][]int, n)}
	for i, task := range batch.Tasks {
		for _, need := range task.Needs {
			a.dependants[need] = append(a.dependants[need], i)
		}
		if a.unmet[i] = len(task.Needs); a.unmet[i] == 0 {
			a.ready = append(a.ready, i) // ascending, and so a heap
		}
	}
	return a
}

// Ready reports whether any task may start.
func (a *Agenda) Ready() bool { return len(a.ready) > 0 }

// Next returns the first task that may start.
func (a *Agenda) Next() int { return a.ready[0] }

// Take is Next, and takes that task off the agenda.
func (a *Agenda) Take() int { return heap.Pop(&a.ready).(int) }

// Put lets a task start, or start again.
func (a *Agenda) Put(i int) { heap.Push(&a.ready, i) }

// Needs returns the outcomes that a task has waited for.
func (a *Agenda) Needs(i int) (needs []engine.Outcome) {
	for _, need := range a.Tasks[i].Needs {
		needs = append(needs, a.Outcomes[need])
	}
	return needs
}

// End notes a task's outcome. A resume tries every failure of a fail-fast batch again, not only the first.
func (a *Agenda) End(i int, outcome engine.Outcome) {
	switch failure := outcome.Failure; {
	case failure != nil && a.FailFast && a.First == nil:
		a.First = failure
	case failure != nil && a.FailFast:
		a.First.Redo = append(a.First.Redo, failure.Redo...)
	default:
		a.Outcomes[i] = outcome
		for _, next := range a.dependants[i] {
			if a.unmet[next]--; a.unmet[next] == 0 {
				a.Put(next)
			}
		}
	}
}

type indexHeap []int

func (h indexHeap) Len() int           { return len(h) }
func (h indexHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h indexHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *indexHeap) Push(x any)        { *h = append(*h, x.(int)) }

func (h *indexHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
