package engine

import (
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

func (v *visit) action(action *workflow.Action) (value.Value, error) {
	with, err := v.scope().fields(action.With, retypeResult)
	if err != nil {
		return nil, err
	}
	v.start(Event{Text: action.Name.Value})
	request := Request{Cue: Cue{Step: v.key}, Action: &Action{Name: action.Name.Value, With: with, Dir: v.dir()}}
	result, err := v.carryOut(Below(v.key, "action"), action.Name.Value, request, action.Timeout, action.OnInterrupt == "fail")
	return result.Action, err
}
