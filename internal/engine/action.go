package engine

import (
	"github.com/conductor/conductor/internal/jinja"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// Action calls something that the installation offers.
type Action struct {
	Name string     `json:"name"`
	With *value.Map `json:"with"`
	Dir  string     `json:"dir"`
}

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

// Fires reports whether an event's payload meets a trigger's condition, which sees the payload's
// fields by name. A field that the payload lacks is absent.
func Fires(trigger workflow.Trigger, payload *value.Map) (bool, error) {
	return verdictOf(trigger.When, eventScope{payload}, eventScope{payload})
}

type eventScope struct{ payload *value.Map }

func (e eventScope) Lookup(name string) (any, bool) {
	if field, present := e.payload.Get(name); present {
		return field, true
	}
	return jinja.Absent{Reason: "the event has no such field"}, true
}
