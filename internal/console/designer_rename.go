package console

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/conductor/conductor/internal/document/edit"
	"github.com/conductor/conductor/internal/jinja"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// renameStep changes a step's name wherever it stands for the step: in routes, groups and templates.
func (a *amender) renameStep(field spot, name string) {
	old := field.text()
	switch {
	case name == old:
		return
	case name == "":
		a.object("designer.name.blank")
	case a.hasStep(name) || slices.Contains([]string{workflow.End, newRole}, name):
		a.object("designer.name.taken", "name", name)
	}
	changes := []edit.Change{{Path: field.path, Value: name}}
	a.root.walk(func(s spot) {
		text := s.text()
		switch {
		case text == old && (s.namesWayOn() || s.namesRole()):
			text = name
		case isOf[workflow.Ref](s), s.is("path") && strings.Contains(text, "-") && plainPath().MatchString(text):
			if rest, names := strings.CutPrefix(text, old); names && (rest == "" || rest[0] == '.' || rest == "?") {
				text = name + rest
			}
		case !strings.Contains(text, old):
		case isOf[workflow.Template](s), isOf[workflow.Shape](s):
			text = a.renameReads(s, old, name)
		}
		if text != s.text() {
			changes = append(changes, edit.Change{Path: s.path, Value: text})
		}
	})
	a.take(edit.SetAll(a.source, changes))
	if a.selected == old {
		a.selected = name
	}
}

var (
	plainPath = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)
	})
	identifier = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	})
	// pathSegment is the start of name.attribute['key'][0].get('key'), or of what is left of it.
	pathSegment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(?:\.get\(|\.?\s*[\pL\pN_]+|\[\s*(?:'[^']*'|"[^"]*"|\d+)\s*\])`)
	})
)

func jinjaText(text string) string {
	if strings.ContainsAny(text, "'\\\n") {
		return value.JSON(text)
	}
	return "'" + text + "'"
}

// jinjaMember writes how a template reaches a name, after a dot or at the start.
func jinjaMember(of, name string) string {
	switch {
	case !identifier().MatchString(name) && of == "":
		return workflow.Root + "[" + jinjaText(name) + "]"
	case !identifier().MatchString(name):
		return of + "[" + jinjaText(name) + "]"
	}
	return strings.TrimPrefix(of+"."+name, ".")
}

// renameReads returns a template with its reads of a step renamed. Prose that has the same word, and
// a variable of the template's own, stay. So does a template that does not parse.
func (k *sketch) renameReads(s spot, old, name string) string {
	text, parse := s.text(), jinja.Parse
	bare := (s.is("condition") || s.is("path")) && !strings.Contains(text, "{{") && !strings.Contains(text, "{%")
	if bare {
		parse = jinja.ParseExpression
	}
	template, err := parse(text)
	// Without braces a route's condition reads its step's own fields by name, and a trigger's those of the event.
	if err != nil || s.rule == "Trigger.when" {
		return text
	}
	shadowed := bare && s.rule == "Route.when" && slices.ContainsFunc(k.owner(s).get("output").members(), func(field spot) bool {
		return field.path[len(field.path)-1] == old
	})
	for _, read := range slices.Backward(template.Reads()) {
		for at, word := range slices.Backward(read.Path[:min(len(read.Path), 4)]) {
			if word == old && k.leadsToStep(read.Path[:at]) && (at > 0 || !shadowed) {
				text = replaceSegment(text, read.Offset, at, name)
			}
		}
	}
	return text
}

// leadsToStep reports whether what follows a path is the name of a step.
func (k *sketch) leadsToStep(path []string) bool {
	if len(path) > 0 && path[0] == workflow.Root {
		path = path[1:]
	}
	if len(path) != 2 {
		return len(path) == 0
	}
	group, isStep := k.step(path[0])
	return path[0] == "context" && path[1] == "visits" || isStep && group.stepType() == "parallel" && (path[1] == "outputs" || path[1] == "errors")
}

func replaceSegment(text string, offset, index int, name string) string {
	for at := 0; ; at++ {
		segment := pathSegment().FindString(text[offset:])
		switch {
		case segment == "" || strings.HasSuffix(segment, "("):
			return text
		case at < index:
			offset += len(segment)
		case at == 0:
			return text[:offset] + jinjaMember("", name) + text[offset+len(segment):]
		default:
			return jinjaMember(text[:offset], name) + text[offset+len(segment):]
		}
	}
}

// owner returns the top-level step that a spot lies in.
func (k *sketch) owner(s spot) spot {
	for _, step := range k.steps {
		if strings.HasPrefix(s.address+"/", step.address+"/") {
			return step
		}
	}
	return spot{shape: foreignSpot}
}
