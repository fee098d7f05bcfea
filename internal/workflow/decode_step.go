package workflow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/schema"
)

// stepTypes returns the fields of Step that each hold one type of step.
func stepTypes() []reflect.StructField {
	var types []reflect.StructField
	for f := range reflect.TypeFor[Step]().Fields() {
		if f.Tag.Get("type") != "" {
			types = append(types, f)
		}
	}
	return types
}

// typesWithKey names the step types that have a key of their own.
func typesWithKey(key string) []string {
	var names []string
	for _, t := range stepTypes() {
		if slices.Contains(keysOf(t.Type.Elem()), key) {
			names = append(names, t.Tag.Get("type"))
		}
	}
	return names
}

func (s *Step) decode(d *decoder, n *document.Node, f field) {
	if n.Kind != document.Map {
		d.report.Errorf(n.Pos, "type", "a step must be a map, not %s", n.Describe()).Hintf("write {name: draft, prompt: ...}")
		return
	}
	outerTemplates, outerBase := d.templates, d.base
	d.templates, d.base = &s.Templates, len(d.path)
	defer func() { d.templates, d.base = outerTemplates, outerBase }()

	typeName, typePos := cmp.Or(f.tag.Get("type"), "agent"), n.Pos
	if written := n.Get("type"); written != nil && written.Text != "" && !written.Null() {
		typeName, typePos = d.expand(written, revealSecrets).text, written.Pos
	}
	parts := []reflect.Value{reflect.ValueOf(s).Elem()}
	var typeNames []string
	for _, t := range stepTypes() {
		if typeNames = append(typeNames, t.Tag.Get("type")); t.Tag.Get("type") == typeName {
			body := reflect.New(t.Type.Elem())
			parts[0].FieldByIndex(t.Index).Set(body)
			parts = append(parts, body.Elem())
		}
	}
	switch list := f.tag.Get("type"); {
	case len(parts) == 1:
		d.report.Errorf(typePos, "value", "unknown step type %q", typeName).Suggest(typeName, typeNames)
	case list != "" && list != typeName:
		d.report.Errorf(typePos, "value", "the list %q cannot hold a step of type %q", list, typeName).Hintf(`move it to "agents"`)
	}
	if len(parts) == 1 { // without a type, only the shared keys can be judged
		shared := *n
		shared.Entries = slices.DeleteFunc(slices.Clone(n.Entries), func(e document.Entry) bool {
			return !slices.Contains(keysOf(parts[0].Type()), e.Key)
		})
		n = &shared
	}
	var used *library.Agent
	if s.Agent != nil {
		if used = d.used(n); used != nil {
			n = withDefaults(n, used, d.program.Models)
		}
	}
	label := fmt.Sprintf("the %q step", typeName)
	if name := n.Get("name"); name != nil {
		label = fmt.Sprintf("the %s step %q", typeName, name.Text)
	}
	d.keys(n, label, parts, func(entry document.Entry) diag.Severity {
		// Files in the wild leave keys of other types on agents and gates, where they do no harm.
		empty := entry.Value.Null() || entry.Value.Kind == document.Scalar && entry.Value.Text == ""
		if (empty || (s.Agent != nil || s.Gate != nil) && entry.Key != "options") && typesWithKey(entry.Key) != nil {
			return diag.Warning
		}
		return diag.Error
	})
	if s.Type = typeName; used != nil && s.Agent.SystemPrompt == nil && used.Instructions != "" {
		s.Agent.SystemPrompt = verbatim(used.Instructions, used.Node.Pos)
	}
}

func (t *Text) decode(d *decoder, n *document.Node, f field) {
	if d.expect(n, document.Scalar, f) {
		*t = Text{d.expand(n, revealSecrets).text, n.Pos}
	}
}

func (r *Ref) decode(d *decoder, n *document.Node, f field) {
	var text Text
	text.decode(d, n, f)
	path, optional := strings.CutSuffix(strings.TrimSpace(text.Value), "?")
	*r = Ref{strings.Split(path, "."), optional, n.Pos}
}

func (o *Output) decode(d *decoder, n *document.Node, _ field) {
	if declared := (schema.Reader{Report: d.report, Unknown: diag.Error}).Object(d.data(n)); len(declared.Properties) > 0 {
		o.Field = declared
	}
}

func (in *Inputs) decode(d *decoder, n *document.Node, _ field) {
	n = d.data(n)
	in.Field = schema.Reader{Report: d.report, Unknown: diag.Warning}.Object(n)
	for _, input := range in.Properties {
		written := n.Get(input.Name).Get("default")
		if written == nil || written.Null() {
			continue
		}
		v := written.Value()
		if converted, err := input.Convert(written.Text); err == nil && written.Kind == document.Scalar && input.Type() != "" {
			v = converted
		}
		input.JSON.Set("default", v)
		for _, fault := range input.Check("", v) {
			d.report.Errorf(written.Pos, "value", "the default of input %q does not fit it: %s", input.Name, fault)
		}
	}
}
