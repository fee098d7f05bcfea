package engine

import (
	"cmp"
	"errors"
	"strings"

	"github.com/conductor/conductor/internal/jinja"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// route takes the first route that matches after a step has finished.
func (v *visit) route(output value.Value) error {
	if v.ending != nil {
		return nil
	}
	scope := v.everything(v.step, nil)
	scope.routing = true
	route := v.exit
	if route == nil && len(v.step.Routes) == 0 {
		route = &workflow.Route{To: workflow.Text{Value: workflow.End}}
	}
	if route == nil {
		var err error
		if route, err = scope.firstMatch(v.step.Routes); err != nil {
			return err
		}
	}
	if route == nil {
		return Failf(NoRoute, `no route matches the output %s (%s); end the list with a route that has no "when"`, value.Brief(output), v.step.At("routes"))
	}
	return v.take(route, scope, nil)
}

// routeError hands a failure to the step's on_error routes, and returns it if none takes it.
func (v *visit) routeError(failure *Failure) error {
	scope := v.everything(v.step, value.MapOf("error", failure.value()))
	route, err := scope.firstMatch(v.step.OnError)
	if err == nil && route != nil {
		v.state.Error = failure.Brief()
		if err = v.take(route, scope, failure.Brief()); err == nil {
			return nil
		}
	}
	if second, ok := errors.AsType[*Failure](err); ok {
		second.Step = v.key
		second.Message += "; this was while handling: " + failure.Message
		return redo(second, failure.Redo...)
	}
	return failure
}

func (v *visit) take(route *workflow.Route, scope *scope, handled *Failure) error {
	s := v.state
	overlay, err := scope.fields(route.Output, retypeResult)
	if err != nil {
		return err
	}
	vars, err := scope.fields(route.Set, retypeYAML)
	if err != nil {
		return err
	}
	if vars.Len() > 0 {
		s.Vars = s.Vars.With(vars)
	}
	if s.Next = route.To.Value; s.Next == workflow.End {
		result, err := v.everything(nil, nil).fields(v.flow.Output, retypeResult, overlay.Keys()...)
		if err != nil {
			return err
		}
		s.Ending = &Ending{Output: result.With(overlay)}
	} else if overlay.Len() > 0 {
		output, stored := s.output(v.step.Name.Value)
		if fields, isMap := output.(*value.Map); isMap || !stored {
			v.store(fields.With(overlay))
		}
	}
	v.emit("route", Event{Type: Routed, To: s.Next, At: route.To.Pos, Error: handled, Count: v.step.Branches()})
	return nil
}

func (s *scope) firstMatch(routes []workflow.Route) (*workflow.Route, error) {
	for i := range routes {
		if holds, err := s.holds(routes[i].When); holds || err != nil {
			return &routes[i], err
		}
	}
	return nil, nil
}

func (s *scope) holds(when *workflow.Template) (bool, error) { return verdictOf(when, s, flatScope{s}) }

// verdictOf judges a condition by its value. Text is false only if it says so.
func verdictOf(when *workflow.Template, s, bare jinja.Scope) (bool, error) {
	if when == nil || strings.TrimSpace(when.Source) == "" {
		return true, nil
	}
	var verdict value.Value
	var err error
	switch {
	case when.Bare:
		verdict, err = when.Test(bare)
	case when.Lone():
		verdict, err = when.Test(s)
	default:
		verdict, err = when.Render(s)
	}
	if err != nil {
		return false, templateFailure(when, err)
	}
	if text, isText := verdict.(string); isText {
		word := cmp.Or(strings.ToLower(strings.TrimSpace(text)), "false")
		return word != "false" && word != "0" && word != "no", nil
	}
	return jinja.Truth(verdict), nil
}

// flatScope adds the names of a bare condition: each field of the output by itself, and every map
// flattened one level, as in context_iteration or review_output.
type flatScope struct{ *scope }

func (f flatScope) Lookup(name string) (any, bool) {
	output, _ := f.scope.Lookup("output")
	field, isField := member(output, name)
	if own, ok := f.scope.Lookup(name); ok {
		// A field may share its name with a step. The field wins, as it is the nearer.
		if _, absent := field.(jinja.Absent); !isField || absent || name == "output" {
			return own, true
		}
	}
	if isField {
		return field, true
	}
	for at := len(name) - 1; at > 0; at-- {
		if name[at] != '_' {
			continue
		}
		if outer, ok := f.scope.Lookup(name[:at]); ok {
			if inner, ok := member(outer, name[at+1:]); ok {
				return inner, true
			}
		}
	}
	return nil, false
}
