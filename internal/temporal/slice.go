package temporal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	sdk "go.temporal.io/sdk/temporal"
	flow "go.temporal.io/sdk/workflow"

	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/local"
)

// A wide fan-out would fill the run's history, and its one workflow would be the bottleneck. So the
// run lends slices of the tasks, each with some of the slots, to child workflows. A child does what
// it can by itself, and returns its records. A task that has come to a question or a lock is then
// walked on by the run, and one that is merely unfinished goes into a later slice.

const (
	slotsPerSlice = 50
	mostGathered  = 1 << 20 // bytes of results, after which a child returns while they still fit
)

type sliceInput struct {
	pinned
	Batch  engine.Batch          `json:"batch"`
	Memory memory                `json:"memory"`
	Bills  map[string]local.Bill `json:"bills,omitempty"` // so far, for the budgets inside its tasks
}

type sliceOutput struct {
	Memory  memory          `json:"memory"`
	Charges []local.Line    `json:"charges,omitempty"`
	Refusal *effect.Refusal `json:"refusal,omitempty"`

	size int
}

// mayLend reports whether a batch is wide, and its tasks can run without knowing of each other.
func (b *branch) mayLend(batch engine.Batch) bool {
	return len(batch.Tasks) > b.Wide && b.slice == nil && b.player == nil && len(b.budgets) == 0 &&
		!slices.ContainsFunc(batch.Tasks, func(task engine.Task) bool { return task.Alone || len(task.Needs) > 0 })
}

// lend gives the next tasks to a child workflow.
func (f *fork) lend() {
	slots := min(f.Limit-f.running, slotsPerSlice)
	most := min(f.host.Wide, (len(f.Tasks)*slots+f.Limit-1)/f.Limit) // no more than its slots' share
	var lent []int
	f.ready = slices.DeleteFunc(f.ready, func(i int) bool {
		if len(lent) == most {
			return false
		}
		_, ours := f.host.Records[f.Tasks[i].Key]
		if !ours {
			lent = append(lent, i)
		}
		return !ours
	})
	batch := engine.Batch{Scope: f.Scope, Limit: min(slots, len(lent)), FailFast: f.FailFast}
	for _, i := range lent {
		batch.Tasks = append(batch.Tasks, f.Tasks[i])
	}
	f.spawn(batch.Limit, func(b *branch) {
		err := b.runSlice(batch)
		for _, i := range lent {
			if outcome := b.Records[f.Tasks[i].Key].Outcome; outcome != nil {
				f.settle(i, *outcome, nil)
			} else {
				f.push(i)
			}
		}
		if err != nil {
			f.stopFor(err)
		}
	})
}

// runSlice runs a batch in a child workflow, and takes its records in.
func (b *branch) runSlice(batch engine.Batch) error {
	if err := b.mayStart(); err != nil {
		return err
	}
	var keys []string
	for _, task := range batch.Tasks {
		keys = append(keys, task.Key)
	}
	theirs := local.Below(keys)
	input := encode(sliceInput{b.pinned, batch, b.only(theirs), filter(b.ledger.Scopes, theirs)})
	size, err := b.measure(b.here, "", input)
	if err != nil { // what the tasks see is too large to send, so they stay here
		for _, key := range keys {
			b.Records[key] = record{Kept: true}
		}
		return nil
	}
	if err := b.admit(size); err != nil {
		return err
	}
	b.flying, b.slices = b.flying+1, b.slices+1
	child := flow.ExecuteChildWorkflow(flow.WithChildOptions(b.scope.ctx, flow.ChildWorkflowOptions{
		WorkflowID:          fmt.Sprintf("%s/%s/%d", b.Spec.RunID, flow.GetInfo(b.here).WorkflowExecution.RunID, b.slices),
		WorkflowTaskTimeout: taskTimeout, WaitForCancellation: true,
	}), sliceWorkflow, input)
	_ = flow.Await(b.here, func() bool { return child.IsReady() || b.halted != nil }) // a task's own context has no end
	if !child.IsReady() {
		child.SignalChildWorkflow(b.here, haltSignal, nil)
	}
	var output sliceOutput
	err = child.Get(b.here, &output)
	b.flying--
	if err != nil && !sdk.IsCanceledError(err) {
		output.Refusal = &effect.Refusal{Kind: engine.Limit, Message: fmt.Sprintf("the child workflow for %q and the tasks after it was lost: %v", keys[0], err)}
	}
	b.add(output.Memory)
	for _, charge := range output.Charges {
		b.ledger.Charge(charge.Step, charge.Result)
	}
	if output.Refusal != nil {
		b.halt(output.Refusal)
	}
	return b.mayStart()
}

// slice is the workflow of a child.
func (w *Worker) slice(ctx flow.Context, input sliceInput) (json.RawMessage, error) {
	r := w.newRun(ctx, input.pinned)
	r.slice = &sliceOutput{}
	r.add(input.Memory)
	maps.Copy(r.ledger.Scopes, input.Bills)
	flow.Go(r.ctx, func(ctx flow.Context) {
		flow.GetSignalChannel(ctx, haltSignal).Receive(ctx, nil)
		r.halt(errRenew)
	})
	f := r.root(ctx).schedule(input.Batch)
	for i := range f.blocked {
		r.Records[f.Tasks[i].Key] = record{Kept: true}
	}
	r.slice.Memory = r.only(r.needed(nil))
	r.slice.Memory.Completed = r.Completed
	if stop := cmp.Or(r.halted, f.stop); !errors.As(stop, &r.slice.Refusal) && f.stop != nil && ctx.Err() == nil && !errors.Is(f.stop, errRenew) {
		r.slice.Refusal = &effect.Refusal{Kind: engine.ProviderError, Message: f.stop.Error()}
	}
	output := encode(r.slice)
	size, err := r.measure(r.ctx, "what a part of the fan-out gave", output)
	if errors.As(err, &r.slice.Refusal) {
		r.slice.Memory = memory{}
		output = encode(r.slice)
	}
	r.flush(r.ctx)
	r.makeRoom(r.ctx, size)
	return output, nil
}

// gathered makes a child return before it holds more than it could send.
func (r *run) gathered(done outcome) {
	if r.slice == nil {
		return
	}
	if r.slice.size += len(encode(done.Result)); r.slice.size > mostGathered {
		r.halt(errRenew)
	}
}
